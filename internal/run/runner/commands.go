package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

const isolationFile = "isolation.json"

// Sandbox is where a project's commands run.
func (m *Machine) Sandbox(ctx context.Context, project string) (*sandbox.Sandbox, error) {
	settings, err := m.Home.Settings()
	if err != nil {
		return nil, err
	}
	return sandbox.New(ctx, m.sandboxConfig(settings, project))
}

func (m *Machine) sandboxConfig(settings home.Settings, project string) sandbox.Config {
	config := sandbox.Config{
		Project: project, Isolation: sandbox.Isolation(settings.Sandbox.Isolation), Progress: m.Progress,
		Hidden: append(settings.SecretFiles(), m.Home.Dir), ReadOnly: settings.Sandbox.ReadOnly,
		PassEnv: settings.Sandbox.Env, Ports: settings.Sandbox.Ports,
	}
	if m.Temporal != "" {
		config.Denied = []string{m.Temporal}
	}
	return config
}

func (r *Run) sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	return r.box.get(func() (*sandbox.Sandbox, error) {
		box, err := r.machine.Sandbox(ctx, r.Request.Project)
		if err != nil {
			return nil, err
		}
		// A restarted worker may have less isolation, or more. Evidence states the weakest.
		if earlier, _, err := disk.Load[sandbox.Isolation](r.Path(isolationFile)); err != nil || earlier == sandbox.None {
			return box, err
		}
		return box, disk.Save(r.Path(isolationFile), box.Isolation())
	})
}

// CI runs the project's CI commands in a clean checkout.
func (r *Run) CI(ctx context.Context) (api.StageResult, error) {
	return r.once(ctx, evidence.CI, func() (api.StageResult, error) {
		loaded, err := r.project(ctx)
		if err != nil {
			return api.StageResult{}, err
		}
		return r.runAll(ctx, suite{stage: evidence.CI, code: verdict.CIFailed, commands: loaded.Project.CI, secrets: r.machine.Secrets()})
	})
}

// E2E runs the project's end-to-end tests against the deploy stage's namespace.
func (r *Run) E2E(ctx context.Context) (api.StageResult, error) {
	return r.runStageOnce(ctx, evidence.E2E, func(l *live.Namespace) (api.StageResult, error) {
		loaded, err := r.project(ctx)
		if err != nil || len(loaded.Project.E2E) == 0 {
			return api.StageResult{}, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		lasts := 10 * time.Minute
		for _, command := range loaded.Project.E2E {
			lasts += command.Timeout.Std()
		}
		access, err := l.Expose(ctx, lasts)
		if err != nil {
			return api.StageResult{}, err
		}
		return r.runAll(ctx, suite{
			stage: evidence.E2E, code: verdict.E2EFailed, commands: loaded.Project.E2E, secrets: l.Secrets(),
			given: sandbox.Command{Env: access.Env, Ports: access.Ports, Files: map[string][]byte{"KUBECONFIG": access.Kubeconfig}},
		})
	})
}

// A suite is a stage's commands, and what they are all given.
type suite struct {
	stage    evidence.StageName
	code     verdict.Code
	commands []scenarios.Command
	given    sandbox.Command
	secrets  redact.Secrets
}

// runAll stops at the first command that fails, as later ones may build on it.
func (r *Run) runAll(ctx context.Context, s suite) (check api.StageResult, err error) {
	if len(s.commands) == 0 {
		return check, nil
	}
	box, err := r.sandbox(ctx)
	if err != nil {
		return check, err
	}
	command := s.given
	if command.Checkout, err = r.scratch(ctx, s.stage); err != nil {
		return check, err
	}
	command.Secrets = s.secrets
	log := &store.LogStream{File: store.LogFile{Path: r.Log(string(s.stage)).Path, Secrets: s.secrets}}
	defer log.Flush()
	command.Dir, command.Output, command.Env = r.Request.Dir, log, slices.Concat(command.Env, telemetry.Env(ctx))
	for _, c := range s.commands {
		fmt.Fprintf(log, "--- %s\n", c.Name)
		command.Script, command.Timeout = c.Run, c.Timeout.Std()
		result, err := box.Run(ctx, command)
		if err != nil {
			return check, fmt.Errorf("run %s: %w", c.Name, err)
		} else if result.OK() {
			continue
		}
		finding := verdict.Finding{Code: s.code, Check: c.Name, Want: "exit code 0", Got: fmt.Sprintf("exit code %d", result.ExitCode)}
		if result.TimedOut {
			finding.Got = "no end within " + c.Timeout.String()
		}
		check.Findings = verdict.Findings{finding}
		for _, name := range result.FailedTests {
			check.FailedTests = append(check.FailedTests, s.secrets.Scrub(name))
		}
		break
	}
	return check, nil
}

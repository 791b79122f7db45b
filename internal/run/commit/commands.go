package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// Isolation is the weakest sandbox that any of the run's commands had.
func Isolation(run *store.Run) store.File[sandbox.Isolation] {
	return store.File[sandbox.Isolation](run.Path("isolation.json"))
}

// Exposure says why the commit's commands had no sandbox, where the operator did not choose that.
func Exposure(run *store.Run) store.File[string] {
	return store.File[string](run.Path("exposure.json"))
}

func (c *Commit) sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	c.isolating.Lock()
	defer c.isolating.Unlock()
	if c.box != nil {
		return c.box, nil
	}
	settings, err := c.run.Store.Home.Settings()
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(ctx, c.host.Sandbox(settings, c.run.Request.Project))
	if err != nil {
		return nil, err
	}
	// A restarted worker may have more isolation than the one before it.
	earlier, _, err := Isolation(c.run).Load()
	if err == nil && earlier != sandbox.None {
		err = Isolation(c.run).Save(box.Isolation())
	}
	if err == nil && box.Lack() != nil {
		err = c.noteExposure(ctx, box.Lack())
	}
	if err == nil {
		c.box = box
	}
	return box, err
}

// noteExposure leaves out a project that is only compiled, or built in an engine, since none of its code runs here.
func (c *Commit) noteExposure(ctx context.Context, why error) error {
	loaded, err := c.Load(ctx)
	if err != nil || len(loaded.Project.CI)+len(loaded.Project.E2E) == 0 && !buildsByCommand(loaded.Project) && !c.inLoop() {
		return err
	}
	return Exposure(c.run).Save(why.Error())
}

// scratch makes a checkout for one stage, so that nothing that a command leaves can reach the next stage.
func (c *Commit) scratch(ctx context.Context, stage evidence.StageName, withHistory bool) (string, error) {
	request, dir := c.run.Request, c.run.Path("work", string(stage))
	if _, err := git.Checkout(ctx, c.source(), request.Commit, dir); err != nil || !withHistory {
		return dir, err
	}
	c.remembering.Lock()
	defer c.remembering.Unlock()
	past := git.Past{Dir: c.run.Path("work", "history.git")}
	if !c.remembered {
		// A draft has no parent, and a loop's store only recent ones, so their past is in the repository that they came from.
		if err := past.Fetch(ctx, cmp.Or(request.History, request.Repository), cmp.Or(request.Head, request.Commit)); err != nil {
			return dir, err
		}
		c.remembered = true
	}
	return dir, past.Lend(ctx, dir, request.Repository, request.Draft && request.History != "" && !c.inLoop())
}

// discard frees a stage's checkout early. What it cannot remove goes with the run's other working files.
func discard(checkout string) { _ = git.RemoveClone(checkout) }

// CI runs the project's CI commands.
func (c *Commit) CI(ctx context.Context) (api.StageResult, error) {
	return c.run.Stage(ctx, evidence.CI, func() (api.StageResult, error) {
		loaded, err := c.Load(ctx)
		if err != nil || len(loaded.Project.CI) == 0 {
			return api.StageResult{}, err
		}
		return c.RunCommands(ctx, evidence.CI, verdict.CIFailed, loaded.Project.CI, sandbox.Command{Secrets: c.run.Store.Secrets()})
	})
}

// RunCommands runs a stage's commands in a clean checkout, each with the environment, ports, files and secrets
// of base. It stops at the first that fails, since later ones may depend on it, and reports that under code.
func (c *Commit) RunCommands(ctx context.Context, stage evidence.StageName, code verdict.Code, commands []scenarios.Command, base sandbox.Command) (result api.StageResult, err error) {
	box, err := c.sandbox(ctx)
	if err != nil {
		return result, err
	}
	if base.Checkout, err = c.scratch(ctx, stage, true); err != nil {
		return result, err
	}
	defer discard(base.Checkout)
	log := &store.LogStream{File: c.run.Log(string(stage))}
	log.File.Secrets = base.Secrets
	defer log.Flush()
	base.Dir, base.Output, base.Env = c.run.Request.Dir, log, slices.Concat(base.Env, telemetry.Env(ctx))
	for _, command := range commands {
		fmt.Fprintf(log, "--- %s\n", command.Name)
		base.Script, base.Timeout, base.Tests = command.Run, command.Timeout.Std(), command.Tests
		exit, err := box.Run(ctx, base)
		if err != nil {
			return result, fmt.Errorf("run %s: %w", command.Name, err)
		} else if exit.OK() && len(exit.UnseenTests) == 0 {
			continue
		}
		finding := verdict.Finding{Code: code, Check: command.Name, Want: "exit code 0", Got: fmt.Sprintf("exit code %d", exit.ExitCode)}
		if exit.TimedOut {
			finding.Got = "no end within " + command.Timeout.String()
		} else if exit.OK() {
			finding.Want, finding.Got = "a pass of "+redact.Shorten(strings.Join(exit.UnseenTests, ", "), 200), "none in its output"
			finding.Detail = "go test and pytest show passes only with -v"
		}
		result.Findings = verdict.Findings{finding}
		for _, name := range exit.FailedTests {
			result.FailedTests = append(result.FailedTests, base.Secrets.Scrub(name))
		}
		break
	}
	return result, nil
}

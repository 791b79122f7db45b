package workspace

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
)

// ErrAgentNotAllowed means that this machine knows no command with that digest.
var ErrAgentNotAllowed = errors.New("no worker's operator allows this agent command")

// AllowAgent lets this machine's local worker run a command of its own user's.
func AllowAgent(h home.Home, command string) error {
	return disk.Save(h.Path("agents", fixloop.Digest(command)+".json"), command)
}

// agentCommand finds the command behind a digest. A shared worker knows only those that its operator has listed.
func agentCommand(m *runner.Machine, digest string) (string, error) {
	settings, err := m.Home.Settings()
	if err != nil {
		return "", err
	}
	known := settings.Agent.Commands
	if !m.Shared && store.CheckID(digest) == nil {
		own, _, err := disk.Load[string](m.Home.Path("agents", digest+".json"))
		if err != nil {
			return "", err
		}
		known = append(known, own)
	}
	i := slices.IndexFunc(known, func(command string) bool { return command != "" && fixloop.Digest(command) == digest })
	if i < 0 {
		return "", ErrAgentNotAllowed
	}
	return known[i], nil
}

// agentSandbox also exposes what the operator allows agents, and lists the allowed variables that this worker lacks.
func (l *Loop) agentSandbox(ctx context.Context) (_ *sandbox.Sandbox, unset []string, err error) {
	settings, err := l.machine.Home.Settings()
	if err != nil {
		return nil, nil, err
	}
	// The agent gets a cache of its own, or it could plant the results of the tests that judge it.
	config := l.machine.SandboxConfig(settings, l.request.First.Project+"/agent")
	config.PassEnv = slices.Concat(config.PassEnv, settings.Agent.Env)
	config.ReadOnly = slices.Concat(config.ReadOnly, settings.Agent.ReadOnly)
	box, err := sandbox.New(ctx, config)
	return box, slices.DeleteFunc(settings.Agent.Env, func(name string) bool { return os.Getenv(name) != "" }), err
}

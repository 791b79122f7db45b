package runner

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/run/store"
)

// ErrAgentNotAllowed means that this machine knows no command with that digest.
var ErrAgentNotAllowed = errors.New("no worker's operator allows this agent command")

// AllowAgent lets this machine's local worker run a command of its own user's.
func (m *Machine) AllowAgent(command string) error {
	return disk.Save(m.Home.Path("agents", fixloop.Digest(command)+".json"), command)
}

// AgentCommand finds the command behind a digest. A shared worker knows only those that its operator has listed.
func (m *Machine) AgentCommand(digest string) (string, error) {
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

// agentSandbox adds what the operator shows to agents, and lists the named variables that this worker lacks.
func (m *Machine) agentSandbox(ctx context.Context, project string) (_ *sandbox.Sandbox, unset []string, err error) {
	settings, err := m.Home.Settings()
	if err != nil {
		return nil, nil, err
	}
	// A cache of its own, or the agent could plant the result of the tests that judge it.
	config := m.sandboxConfig(settings, project+"/agent")
	config.PassEnv = slices.Concat(config.PassEnv, settings.Agent.Env)
	config.ReadOnly = slices.Concat(config.ReadOnly, settings.Agent.ReadOnly)
	box, err := sandbox.New(ctx, config)
	return box, slices.DeleteFunc(settings.Agent.Env, func(name string) bool { return os.Getenv(name) != "" }), err
}

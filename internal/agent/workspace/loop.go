// Package workspace is a fix loop's work on its machine: the loop's own repository, the agent's clone and
// sandbox, and the commit of each attempt.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Loop is a fix loop that this machine has taken, and its directory.
type Loop struct {
	id      string
	request fixloop.Request
	machine *runner.Machine
}

const loopFile = "request.json"

// Claim takes a loop, unless its agent is not allowed here. A loop does not count against the limit on
// runs, or it could take the slot that its own runs need.
func Claim(m *runner.Machine, id string, request fixloop.Request) error {
	if err := errors.Join(store.CheckID(id), request.Check()); err != nil {
		return verdict.Found(verdict.ContractInvalid, "the request is not one that `shakedown improve` makes")
	}
	if _, err := agentCommand(m, request.Agent); err != nil {
		return err
	}
	return disk.Save(m.Home.Path("loops", id, loopFile), request)
}

// Lookup opens a loop, finished or not.
func Lookup(m *runner.Machine, id string) (*Loop, error) {
	if err := store.CheckID(id); err != nil {
		return nil, err
	}
	l := &Loop{id: id, machine: m}
	request, found, err := disk.Load[fixloop.Request](l.Path(loopFile))
	if err == nil && !found {
		return nil, fmt.Errorf("this machine has no loop %s", id)
	}
	l.request = request
	return l, err
}

// Path names a file in the loop's directory.
func (l *Loop) Path(elem ...string) string {
	return filepath.Join(l.machine.Home.Path("loops", l.id), filepath.Join(elem...))
}

func (l *Loop) repository() git.Store { return git.Store{Dir: l.machine.LoopStore(l.id)} }

// Log adds lines to the harness's own log for the loop.
func (l *Loop) Log(text string) {
	store.LogFile{Path: l.Path(store.HarnessLog + ".log"), Secrets: l.machine.Secrets()}.Print(text)
}

// Open copies the commit into the loop's own repository, and checks the agent's sandbox before the first run.
func (l *Loop) Open(ctx context.Context) (fixloop.Workspace, error) {
	return store.File[fixloop.Workspace](l.Path("workshop.json")).Once(func() (fixloop.Workspace, error) {
		first := l.request.First
		box, _, err := l.agentSandbox(ctx)
		if err != nil {
			return fixloop.Workspace{}, err
		}
		subject, err := l.repository().Fill(ctx, first.Repository, first.Commit)
		return fixloop.Workspace{Store: l.repository().Dir, Subject: redact.Shorten(subject, 200), Isolation: string(box.Isolation())}, err
	})
}

// Close removes the clones, and reports whether the branch could be added to the requester's repository.
// A shared worker never writes to a path that a request names.
func (l *Loop) Close(ctx context.Context, branch string) (delivered bool) {
	err := git.RemoveClone(l.Path("work"))
	if from := (git.Location{URL: l.request.First.Repository}); branch != "" && from.IsLocal() && !l.machine.Shared {
		deliveryErr := l.repository().Deliver(ctx, branch, from.URL)
		delivered, err = deliveryErr == nil, errors.Join(err, deliveryErr)
	}
	if delivered || branch == "" {
		err = errors.Join(err, disk.Write(l.machine.DeliveredMark(l.id), nil))
	}
	if err != nil {
		l.Log(err.Error())
	}
	return delivered
}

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

// Package workspace is a fix loop's work on its machine: the loop's own repository, the agent's clone and
// sandbox, and the commit of each attempt.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/disk"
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

func (l *Loop) repository() git.Store { return git.Store{Dir: l.Path("store.git")} }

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
	if err != nil {
		l.Log(err.Error())
	}
	return delivered
}

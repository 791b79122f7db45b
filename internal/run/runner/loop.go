package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Loop is a fix loop that this machine has taken, and its directory.
type Loop struct {
	id      string
	request fixloop.Request
	machine *Machine
}

const loopFile = "request.json"

// ClaimLoop takes a loop, unless its agent is not allowed here. It holds no place among the runs, or it would
// wait for the place that its own runs need.
func (m *Machine) ClaimLoop(id string, request fixloop.Request) error {
	if err := errors.Join(store.CheckID(id), request.Check()); err != nil {
		return verdict.Found(verdict.ContractInvalid, "the request is not one that `shakedown improve` makes")
	}
	if _, err := m.AgentCommand(request.Agent); err != nil {
		return err
	}
	return disk.Save(m.Home.Path("loops", id, loopFile), request)
}

// Loop opens a loop, finished or not.
func (m *Machine) Loop(id string) (*Loop, error) {
	if err := store.CheckID(id); err != nil {
		return nil, err
	}
	l := &Loop{id: id, machine: m}
	request, found, err := disk.Load[fixloop.Request](l.Path(loopFile))
	if l.request = request; err == nil && !found {
		return nil, fmt.Errorf("this machine has no loop %s", id)
	}
	return l, err
}

// Path names a file of the loop's.
func (l *Loop) Path(elem ...string) string {
	return filepath.Join(l.machine.Home.Path("loops", l.id), filepath.Join(elem...))
}

func (l *Loop) store() git.Store { return git.Store{Dir: l.Path("store.git")} }

// Log adds lines to the harness's own log for the loop.
func (l *Loop) Log(text string) {
	fmt.Fprint(store.LogFile{Path: l.Path(store.HarnessLog + ".log"), Secrets: l.machine.Secrets()}, text)
}

// onceIn keeps the outcome of a piece of work, so that neither a crash nor a retry does it again.
func onceIn[T any](path string, work func() (T, error)) (result T, err error) {
	unlock, err := filelock.Lock(path + ".lock")
	if err != nil {
		return result, err
	}
	defer unlock()
	result, done, err := disk.Load[T](path)
	if done || err != nil {
		return result, err
	}
	if result, err = work(); err != nil {
		return result, err
	}
	return result, disk.Save(path, result)
}

// Open copies the commit into the loop's own store, and tries the agent's sandbox before any run is spent.
func (l *Loop) Open(ctx context.Context) (fixloop.Workspace, error) {
	return onceIn(l.Path("workshop.json"), func() (fixloop.Workspace, error) {
		first := l.request.First
		box, _, err := l.machine.agentSandbox(ctx, first.Project)
		if err != nil {
			return fixloop.Workspace{}, err
		}
		subject, err := l.store().Fill(ctx, first.Repository, first.Commit)
		return fixloop.Workspace{Store: l.store().Dir, Subject: redact.Shorten(subject, 200), Isolation: string(box.Isolation())}, err
	})
}

// Examine verifies a run's evidence. Evidence that is missing or does not verify is an answer, not an error.
func (l *Loop) Examine(run, commit string) fixloop.Verification {
	return fixloop.Verify(l.machine.Outcome(run), commit)
}

// Close removes the clones, and reports whether the branch could be added to the requester's repository.
// A shared worker writes to no path that a request names.
func (l *Loop) Close(ctx context.Context, branch string) (delivered bool) {
	err := git.RemoveClone(l.Path("work"))
	if from := (git.Location{URL: l.request.First.Repository}); branch != "" && from.IsLocal() && !l.machine.Shared {
		deliveryErr := l.store().Deliver(ctx, branch, from.URL)
		delivered, err = deliveryErr == nil, errors.Join(err, deliveryErr)
	}
	if err != nil {
		l.Log(err.Error())
	}
	return delivered
}

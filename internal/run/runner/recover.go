package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Pending fault has a journal that does not end in restored.
type Pending struct {
	api.ExperimentID
	State journal.State
	// Observed is true where a restored condition proves that the fault is gone.
	Observed bool
}

// A BadJournal is torn, edited or foreign. Nothing is done on its word.
type BadJournal struct{ error }

// Pending reads all of the run's journals, so that one bad journal stops recovery before it begins.
func (r *Run) Pending() ([]Pending, error) {
	entries, err := os.ReadDir(r.Path("journals"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var pending []Pending
	for _, entry := range entries {
		name, isJournal := strings.CutSuffix(strings.TrimPrefix(entry.Name(), r.Run+"."), ".json")
		if !isJournal {
			continue
		}
		e := api.ExperimentID{Run: r.Run}
		e.Scenario, e.Control = strings.CutSuffix(name, ".control")
		file, err := r.journal(e)
		if err != nil {
			return nil, err
		}
		j, err := file.Read()
		if err != nil {
			return nil, BadJournal{err}
		}
		if state := j.State(); state != "" && state != journal.Restored {
			pending = append(pending, Pending{ExperimentID: e, State: state, Observed: live.ProvedByObservation(j.Plan)})
		}
	}
	return pending, nil
}

// Reachable reports whether the run's cluster is still there. Faults go with their cluster.
func (r *Run) Reachable(ctx context.Context) (bool, error) {
	g, _, err := disk.Load[ground](r.Path(groundFile))
	if err != nil {
		return false, err
	}
	return r.standing(ctx, g)
}

// RestoreFault undoes an experiment's fault for its workflow. A worker that can no longer read the
// contract still does that, though the experiment cannot go on.
func (r *Run) RestoreFault(ctx context.Context, e api.ExperimentID) (api.Progress, error) {
	session, err := r.Session(ctx, e)
	if err == nil {
		progress, err := session.Restore(ctx)
		return progress, r.unlessClusterStopped(ctx, err)
	} else if r.Request.Rehearse {
		return api.Progress{}, err
	}
	r.Log(store.HarnessLog).Print(fmt.Sprintf("restore %s from its journal alone: %v", e.Name(), err))
	return api.Progress{Next: api.Stop, Journal: journal.Restored}, r.unlessClusterStopped(ctx, r.rollBack(ctx, e))
}

// Recover finishes one rollback, with no workflow. Only a restored condition needs the contract, for the
// probes that observe. If that cannot be read, the fault is undone and the condition is left unchecked.
func (r *Run) Recover(ctx context.Context, p Pending) (unchecked bool, err error) {
	if p.Observed {
		session, err := r.Session(ctx, p.ExperimentID)
		if err == nil {
			defer r.release(p.ExperimentID)
			return false, restoreAndObserve(ctx, session)
		}
		r.Log(store.HarnessLog).Print(fmt.Sprintf("restore %s from its journal alone: %v", p.Name(), err))
	}
	return p.Observed, r.rollBack(ctx, p.ExperimentID)
}

// rollBack needs neither the checkout, the images nor the operator's secrets.
func (r *Run) rollBack(ctx context.Context, e api.ExperimentID) error {
	file, err := r.journal(e)
	if err != nil {
		return err
	}
	return file.RollBack(func(plan experiment.Plan) (evidence.Proof, error) {
		config, _, err := r.labConfig(e)
		if err != nil {
			return evidence.Proof{}, err
		}
		config.Deployment.Log = r.Log(e.Name())
		return live.RollBack(ctx, config, plan)
	})
}

func restoreAndObserve(ctx context.Context, session *experiment.Session) error {
	progress, err := session.Restore(ctx)
	if err != nil || progress.Journal == journal.Restored {
		return err
	}
	findings := session.Findings()
	if len(findings) == 0 {
		return verdict.Found(verdict.RollbackFailed, "the journal stands at %s", progress.Journal)
	}
	return findings[len(findings)-1]
}

// Discard removes the environment, kept or not.
func (r *Run) Discard(ctx context.Context) error {
	if err := os.RemoveAll(r.Path("kept")); err != nil {
		return err
	}
	_, err := r.Teardown(ctx)
	if errors.Is(err, errOtherCluster) {
		// The warm cluster has been made anew. Should the old one come back, Abandoned finds what is on it.
		return r.Finish()
	} else if err != nil {
		return fmt.Errorf("remove the environment: %w", err)
	}
	return nil
}

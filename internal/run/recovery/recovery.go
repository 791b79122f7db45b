// Package recovery cleans up after a run whose workflow is gone. It needs the run's journals and its
// cluster, and neither the checkout, the images nor the operator's secrets.
package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/experiments"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Fault may still be in force, because its journal does not end in restored.
type Fault struct {
	api.ExperimentID
	State journal.State
	// HasCondition is true if the proof that the fault is gone is a restored condition, which RollBack cannot check.
	HasCondition bool
}

// A BadJournal is torn, edited or foreign, so nothing is done on the strength of it.
type BadJournal struct{ error }

// Pending reads all of a run's journals, so that one bad journal stops recovery before it begins.
func Pending(run *store.Run) ([]Fault, error) {
	ids, err := run.Journalled()
	if err != nil {
		return nil, err
	}
	var faults []Fault
	for _, id := range ids {
		file, err := experiments.Journal(run, id)
		if err != nil {
			return nil, err
		}
		j, err := file.Read()
		if err != nil {
			return nil, BadJournal{err}
		}
		if state := j.State(); state != "" && state != journal.Restored {
			faults = append(faults, Fault{ExperimentID: id, State: state, HasCondition: live.ProvedByObservation(j.Plan)})
		}
	}
	return faults, nil
}

// RollBack undoes a fault from its journal alone.
func RollBack(ctx context.Context, run *store.Run, cluster *provision.Cluster, id api.ExperimentID) error {
	file, err := experiments.Journal(run, id)
	if err != nil {
		return err
	}
	return file.RollBack(func(plan experiment.Plan) (evidence.Proof, error) {
		config, err := cluster.Namespace(id.Name(), provision.Deployment{})
		if err != nil {
			return evidence.Proof{}, err
		}
		return live.RollBack(ctx, config, plan)
	})
}

// RollBackAndObserve undoes a fault through its experiment, which can also check a restored condition.
func RollBackAndObserve(ctx context.Context, session *experiment.Session) error {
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

// Discard removes a run's environment, even if it was kept for inspection.
func Discard(ctx context.Context, run *store.Run, cluster *provision.Cluster) error {
	if err := run.KeepNothing(); err != nil {
		return err
	}
	_, err := cluster.Teardown(ctx)
	if errors.Is(err, provision.ErrOtherCluster) {
		// The warm cluster has been made anew. Should the old one come back, Abandoned finds what is on it.
		return run.Finish()
	} else if err != nil {
		return fmt.Errorf("remove the environment: %w", err)
	}
	return nil
}

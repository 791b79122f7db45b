package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/experiments"
	"github.com/shakedown/shakedown/internal/run/peer"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/recovery"
	"github.com/shakedown/shakedown/internal/run/staging"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/internal/run/trials"
	"github.com/shakedown/shakedown/scenarios"
)

// A Run joins the parts of one attempt at one commit.
type Run struct {
	Files       *store.Run
	Commit      *commit.Commit
	Cluster     *provision.Cluster
	Staging     *staging.Stages
	Experiments *experiments.Set
}

// CreateCluster gives the run a cluster that suits its project.
func (r *Run) CreateCluster(ctx context.Context) error {
	loaded, err := r.Commit.Load(ctx)
	if err != nil {
		return err
	}
	return r.Cluster.Create(ctx, loaded.Project.Egress)
}

// ImportImages loads the candidate into the cluster.
func (r *Run) ImportImages(ctx context.Context) error {
	built, err := commit.Built(r.Files).Require()
	if err != nil {
		return err
	}
	return r.Cluster.Import(ctx, built.All())
}

// StartRig puts this build's rig on the cluster's node.
func (r *Run) StartRig(ctx context.Context) error {
	arch, err := r.Cluster.Arch(ctx)
	if err != nil {
		return err
	}
	built, err := image.Rig(ctx, arch)
	if err != nil {
		return err
	}
	return r.Cluster.StartRig(ctx, built.Image)
}

// Experiment returns one of the run's experiments. Only opening it reads the contract.
func (r *Run) Experiment(ctx context.Context, id api.ExperimentID) (*experiments.Experiment, error) {
	if e := r.Experiments.Find(id); e != nil {
		return e, nil
	}
	spec, err := r.resolve(ctx, id)
	if err != nil {
		return nil, err
	}
	return r.Experiments.Open(spec)
}

func (r *Run) resolve(ctx context.Context, id api.ExperimentID) (experiments.Spec, error) {
	scenario, err := r.scenario(ctx, id)
	if err != nil {
		return experiments.Spec{}, err
	}
	spec, err := r.Commit.Resolve(ctx, scenario, id.Control)
	spec.Repeat = id.Repeat
	return spec, err
}

func (r *Run) scenario(ctx context.Context, id api.ExperimentID) (scenarios.Scenario, error) {
	if id.Trial() == 0 {
		return r.Commit.Scenario(ctx, id.Scenario)
	}
	loaded, err := r.Commit.Load(ctx)
	if err != nil {
		return scenarios.Scenario{}, err
	}
	text, err := r.Trial(ctx, id.Trial())
	if err != nil {
		return scenarios.Scenario{}, err
	}
	return trials.Parse(loaded, id.Trial(), text)
}

// Trial returns the text of a trial's scenario.
func (r *Run) Trial(ctx context.Context, number int) ([]byte, error) {
	if r.Files.Invitation != nil {
		return peer.Assistant{Run: r.Files}.Trial(ctx, number)
	}
	loaded, err := r.Commit.Load(ctx)
	if err != nil {
		return nil, err
	}
	return trials.Trials{Run: r.Files, Loaded: loaded}.Text(number)
}

// AdvanceSearch takes the run's search one round on.
func (r *Run) AdvanceSearch(ctx context.Context, round api.Round) (api.Advance, error) {
	loaded, err := r.Commit.Load(ctx)
	if err != nil {
		return api.Advance{}, err
	}
	return trials.Trials{Run: r.Files, Loaded: loaded}.Advance(round)
}

// Predeploy readies an experiment's namespace early, if there is room.
func (r *Run) Predeploy(ctx context.Context, id api.ExperimentID) error {
	spec, err := r.resolve(ctx, id)
	if err != nil {
		return err
	}
	return r.Experiments.Predeploy(ctx, spec)
}

// RestoreFault undoes an experiment's fault for its workflow. A worker that can no longer read the
// contract undoes it from the journal alone, and the experiment stops there.
func (r *Run) RestoreFault(ctx context.Context, id api.FaultID) (api.Progress, error) {
	e, err := r.Experiment(ctx, id.ExperimentID)
	if err == nil {
		progress, err := e.Fault(id.Fault).Restore(ctx)
		return progress, r.Cluster.Explain(ctx, err)
	} else if r.Files.Request.Rehearse {
		return api.Progress{}, err
	}
	r.logFallback(id, err)
	err = recovery.RollBack(ctx, r.Files, r.Cluster, id)
	return api.Progress{Next: api.Stop, Journal: journal.Restored}, r.Cluster.Explain(ctx, err)
}

// Recover finishes one rollback with no workflow. Only a restored condition needs the contract, for its
// probes. If the contract cannot be read, the fault is undone and the condition is left unchecked.
func (r *Run) Recover(ctx context.Context, fault recovery.Fault) (unchecked bool, err error) {
	if fault.HasCondition {
		e, err := r.Experiment(ctx, fault.ExperimentID)
		if err == nil {
			defer e.Close()
			return false, recovery.RollBackAndObserve(ctx, e.Session, fault.Fault)
		}
		r.logFallback(fault.FaultID, err)
	}
	return fault.HasCondition, recovery.RollBack(ctx, r.Files, r.Cluster, fault.FaultID)
}

func (r *Run) logFallback(id api.FaultID, cause error) {
	fmt.Fprintf(r.Files.Log(store.HarnessLog), "restore %s from its journal alone: %v", id, cause)
}

// Judge ends an experiment, adding the findings that only its workflow knows.
func (r *Run) Judge(ctx context.Context, id api.ExperimentID, known verdict.Findings) (api.ExperimentResult, error) {
	// This comes first, so that the namespace is kept even if the experiment cannot be opened.
	if known.Has(verdict.RollbackFailed) {
		if err := r.Files.Keep(id.Namespace()); err != nil {
			return api.ExperimentResult{}, err
		}
	}
	e, err := r.Experiment(ctx, id)
	if err != nil {
		return api.ExperimentResult{}, err
	}
	return e.Judge(ctx, known)
}

// TeardownExperiment starts to delete an experiment's namespace, unless it is kept. The run's teardown confirms that it is gone.
func (r *Run) TeardownExperiment(ctx context.Context, id api.ExperimentID) error {
	e, err := r.Experiment(ctx, id)
	if err != nil {
		return err
	}
	defer e.Close()
	if kept, err := r.Files.Kept(); err != nil || slices.Contains(kept, id.Namespace()) {
		return err
	}
	return r.Cluster.Explain(ctx, e.Teardown(ctx))
}

package activities

import (
	"context"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/runner"
)

// DeployExperiment makes the experiment's namespace. It is undone by TeardownExperiment.
func (a *Activities) DeployExperiment(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inSession(ctx, in, (*experiment.Session).Deploy)
}

// Preflight pins every identity.
func (a *Activities) Preflight(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inSession(ctx, in, (*experiment.Session).Preflight)
}

// RunUnharmed takes a control through its operation with no fault.
func (a *Activities) RunUnharmed(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inSession(ctx, in, (*experiment.Session).RunUnharmed)
}

// StartOperation starts an operation, at most once.
func (a *Activities) StartOperation(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inStep(ctx, in, (*experiment.Session).Start)
}

// Act takes a do step's action, at most once.
func (a *Activities) Act(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inStep(ctx, in, (*experiment.Session).Do)
}

// Observe watches a wait or keep step to its end.
func (a *Activities) Observe(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inStep(ctx, in, (*experiment.Session).Watch)
}

// PrepareFault journals the exact target, and how to undo the fault.
func (a *Activities) PrepareFault(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.onFault(ctx, in, experiment.Fault.Prepare)
}

// InjectFault is undone by RestoreFault.
func (a *Activities) InjectFault(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.onFault(ctx, in, experiment.Fault.Inject)
}

// ConfirmFault measures that the fault took effect.
func (a *Activities) ConfirmFault(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.onFault(ctx, in, experiment.Fault.Confirm)
}

// HoldFault leaves the fault in force until its time is up.
func (a *Activities) HoldFault(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.onFault(ctx, in, experiment.Fault.Hold)
}

// RestoreFault undoes the fault, and measures that it is gone.
func (a *Activities) RestoreFault(ctx context.Context, in api.StepID) (api.Progress, error) {
	return inRun(ctx, a, in.Run, func(r *runner.Run) (api.Progress, error) { return r.RestoreFault(ctx, in.FaultID) })
}

// Converge watches until the system is at rest.
func (a *Activities) Converge(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inSession(ctx, in, (*experiment.Session).Converge)
}

// WatchQuiet watches the settled system for late effects.
func (a *Activities) WatchQuiet(ctx context.Context, in api.StepID) (api.Progress, error) {
	return a.inSession(ctx, in, (*experiment.Session).WatchQuiet)
}

// Judge closes the experiment's record, with the findings that only its workflow has.
func (a *Activities) Judge(ctx context.Context, in api.ExperimentID, known verdict.Findings) (api.ExperimentResult, error) {
	return inRun(ctx, a, in.Run, func(r *runner.Run) (api.ExperimentResult, error) { return r.Judge(ctx, in, known) })
}

// TeardownExperiment deletes the experiment's namespace.
func (a *Activities) TeardownExperiment(ctx context.Context, in api.ExperimentID) error {
	return doInRun(ctx, a, in.Run, func(r *runner.Run, ctx context.Context) error { return r.TeardownExperiment(ctx, in) })
}

func (a *Activities) inStep(ctx context.Context, in api.StepID, work func(*experiment.Session, context.Context, int) (api.Progress, error)) (api.Progress, error) {
	return a.inSession(ctx, in, func(s *experiment.Session, ctx context.Context) (api.Progress, error) {
		return work(s, ctx, in.Step)
	})
}

func (a *Activities) onFault(ctx context.Context, in api.StepID, work func(experiment.Fault, context.Context) (api.Progress, error)) (api.Progress, error) {
	return a.inSession(ctx, in, func(s *experiment.Session, ctx context.Context) (api.Progress, error) {
		return work(s.Fault(in.Fault), ctx)
	})
}

func (a *Activities) inSession(ctx context.Context, in api.StepID, work func(*experiment.Session, context.Context) (api.Progress, error)) (api.Progress, error) {
	return inRun(ctx, a, in.Run, func(r *runner.Run) (api.Progress, error) {
		e, err := r.Experiment(ctx, in.ExperimentID)
		if err != nil {
			return api.Progress{}, err
		}
		progress, err := work(e.Session, ctx)
		return progress, r.Cluster.Explain(ctx, err)
	})
}

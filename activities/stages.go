package activities

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/activity"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/run/attest"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/workflows/execution"
)

// Checkout fetches the commit, and checks its contract against the lock.
func (a *Activities) Checkout(ctx context.Context, run string) (api.Candidate, error) {
	return inRun(ctx, a, run, func(r *runner.Run) (api.Candidate, error) { return r.Commit.Checkout(ctx) })
}

// RunCI runs the commit's CI commands.
func (a *Activities) RunCI(ctx context.Context, run string) (api.StageResult, error) {
	return inRun(ctx, a, run, func(r *runner.Run) (api.StageResult, error) { return r.Commit.CI(ctx) })
}

// BuildImages makes the immutable candidate.
func (a *Activities) BuildImages(ctx context.Context, run string) (api.StageResult, error) {
	return inRun(ctx, a, run, func(r *runner.Run) (api.StageResult, error) { return r.Commit.Build(ctx) })
}

// CreateCluster is undone by Teardown.
func (a *Activities) CreateCluster(ctx context.Context, run string) error {
	return doInRun(ctx, a, run, (*runner.Run).CreateCluster)
}

// ImportImages loads the candidate into the cluster.
func (a *Activities) ImportImages(ctx context.Context, run string) error {
	return doInRun(ctx, a, run, (*runner.Run).ImportImages)
}

// StartRig puts the rig on the node, and proves that it fences and intercepts pods. It goes with the cluster.
func (a *Activities) StartRig(ctx context.Context, run string) error {
	return doInRun(ctx, a, run, (*runner.Run).StartRig)
}

// Deploy installs the candidate for its e2e tests, or else for the first experiment. It is undone by Undeploy, or by
// that experiment's TeardownExperiment.
func (a *Activities) Deploy(ctx context.Context, first api.ExperimentID) (api.StageResult, error) {
	return inRun(ctx, a, first.Run, func(r *runner.Run) (api.StageResult, error) { return r.Staging.Deploy(ctx, first) })
}

// DeployAhead readies an experiment's namespace early. It is undone by TeardownExperiment, or else by Teardown.
func (a *Activities) DeployAhead(ctx context.Context, in api.ExperimentID) error {
	return doInRun(ctx, a, in.Run, func(r *runner.Run, ctx context.Context) error { return r.Predeploy(ctx, in) })
}

// RunE2E runs the commit's end-to-end tests.
func (a *Activities) RunE2E(ctx context.Context, run string) (api.StageResult, error) {
	return inRun(ctx, a, run, func(r *runner.Run) (api.StageResult, error) { return r.Staging.E2E(ctx) })
}

// Undeploy removes what Deploy installed.
func (a *Activities) Undeploy(ctx context.Context, run string) error {
	return doInRun(ctx, a, run, func(r *runner.Run, ctx context.Context) error { return r.Staging.Undeploy(ctx) })
}

// AdvanceSearch records the trials that have ended, and plans the next.
func (a *Activities) AdvanceSearch(ctx context.Context, round api.Round) (api.Advance, error) {
	return inRun(ctx, a, round.Run, func(r *runner.Run) (api.Advance, error) { return r.AdvanceSearch(ctx, round) })
}

// Report judges the run, and signs its evidence.
func (a *Activities) Report(ctx context.Context, run string, stages []evidence.Stage) (api.Result, error) {
	return inRun(ctx, a, run, func(r *runner.Run) (api.Result, error) {
		signed, err := attest.Signer{Version: a.machine.Version}.Sign(ctx, r.Files, stages)
		if err != nil {
			return api.Result{}, err
		}
		return api.Result{
			Run: run, Machine: a.machine.ID, Outcome: signed.Outcome, Headline: report.Headline(signed), Signed: true,
			TearingDown: r.Cluster.TeardownCanFollow(),
		}, nil
	})
}

// Teardown removes the run's namespaces and its cluster, and reports whether they had to be kept instead.
func (a *Activities) Teardown(ctx context.Context, run string) (kept bool, err error) {
	kept, err = inRun(ctx, a, run, func(r *runner.Run) (bool, error) {
		defer a.machine.Forget(run)
		return r.Cluster.Teardown(ctx)
	})
	if FindingOf(err).Code == verdict.Cancelled && ctx.Err() == nil {
		return false, nil // an earlier attempt finished it
	}
	return kept, err
}

// evidenceChunk keeps each piece well below Temporal's warning for a payload.
const evidenceChunk = 256 << 10

// ReadEvidence serves evidence to another machine.
func (a *Activities) ReadEvidence(_ context.Context, run string, offset int) (api.Chunk, error) {
	r, err := a.machine.Lookup(run)
	if err != nil {
		return api.Chunk{}, err
	}
	signed, err := r.Evidence()
	if err != nil || offset < 0 || offset > len(signed.Envelope) {
		return api.Chunk{}, fmt.Errorf("run %s has no evidence at offset %d", run, offset)
	}
	end := min(offset+evidenceChunk, len(signed.Envelope))
	chunk := api.Chunk{Data: signed.Envelope[offset:end], Last: end == len(signed.Envelope), PublicKey: signed.PublicKey}
	if chunk.Last {
		chunk.Found = signed.Found
	}
	return chunk, nil
}

// FleetFailures lists the runs that failed on any worker, as far back as Temporal remembers. Its context is an activity's.
func FleetFailures(ctx context.Context) ([]api.Failure, error) {
	// A run that has failed may still be tearing down, or have been terminated there.
	const query = `WorkflowType = "Qualify" AND ExecutionStatus != "Completed"`
	var failures []api.Failure
	for info, err := range execution.List(ctx, activity.GetClient(ctx), query) {
		if err != nil {
			return nil, fmt.Errorf("ask Temporal for earlier failures: %w", err)
		}
		if failure := execution.Memo[api.Failure](info, api.FailureKey); failure.Run != "" {
			failures = append(failures, failure)
		}
	}
	return failures, nil
}

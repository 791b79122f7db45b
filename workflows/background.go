package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
)

// background holds the activities that run concurrently with the stages.
type background struct {
	q      *qualify
	cancel workflow.CancelFunc
	// A future is nil where its work was never started.
	images, cluster, imported, firstNamespace, undeploy workflow.Future
}

// startBackground starts nothing for a commit that was refused. Teardown, which always follows, undoes the cluster.
func (q *qualify) startBackground(ctx workflow.Context) *background {
	b := &background{q: q}
	ctx, b.cancel = workflow.WithCancel(ctx)
	if q.passing() {
		b.cluster = q.execute(ctx, "Create the cluster", act.CreateCluster, 0)
		building := allowing(forBuild(ctx, q.assignment, "Build the images"), q.candidate.Limits.Build)
		b.images = workflow.ExecuteActivity(building, act.BuildImages, q.assignment.Run)
		var settle workflow.Settable
		b.imported, settle = workflow.NewFuture(ctx)
		workflow.Go(ctx, func(ctx workflow.Context) { settle.SetError(b.importImages(ctx)) })
	}
	return b
}

// importImages readies the cluster for the candidate. It need not wait for CI, because none of the candidate's code runs.
func (b *background) importImages(ctx workflow.Context) error {
	if err := b.cluster.Get(ctx, nil); err != nil {
		return err
	}
	if err := b.q.execute(ctx, "Start the rig on the node", act.StartRig, 0).Get(ctx, nil); err != nil {
		return err
	}
	if stage, err := b.build(ctx); err != nil || len(stage.Findings) > 0 {
		return err
	}
	return b.q.execute(ctx, "Load the images into the cluster", act.ImportImages, 0).Get(ctx, nil)
}

func (b *background) build(ctx workflow.Context) (api.StageResult, error) {
	return stageResult(ctx, b.images)
}

func (b *background) deploy(ctx workflow.Context) (api.StageResult, error) {
	if err := b.imported.Get(ctx, nil); err != nil {
		return api.StageResult{}, err
	}
	limits := b.q.candidate.Limits
	deploying := func(summary string) workflow.Context {
		return allowing(onMachine(ctx, b.q.assignment, summary), limits.Deploy)
	}
	first := api.ExperimentID{Run: b.q.assignment.Run}
	if all := b.q.experiments(); len(all) > 0 {
		first = all[0].id()
	}
	deployed := workflow.ExecuteActivity(deploying("Deploy the candidate"), act.Deploy, first)
	// With no e2e tests, the stage leaves its own namespace to the first experiment.
	if first.Scenario != "" && limits.E2E > 0 && b.q.candidate.Parallel > 1 {
		b.firstNamespace = workflow.ExecuteActivity(deploying("Get the first experiment's namespace ready"), act.DeployAhead, first)
	}
	stage, err := stageResult(ctx, deployed)
	if stage.Copies > 0 {
		// One copy's room is left for replacement pods, and for those that are still terminating.
		room := max(1, stage.Copies-1)
		b.q.candidate.MaxNamespaces = min(b.q.candidate.MaxNamespaces, room)
		if b.q.request.Parallel == 0 {
			b.q.candidate.Parallel = min(b.q.candidate.Parallel, room)
		}
	}
	return stage, err
}

func (b *background) e2e(ctx workflow.Context) (api.StageResult, error) {
	stage, err := stageResult(ctx, b.q.execute(ctx, "Run the end-to-end tests", act.RunE2E, b.q.candidate.Limits.E2E))
	if err == nil {
		b.freeRoom(ctx)
	}
	return stage, err
}

// freeRoom removes the deploy stage's namespace early. Teardown removes whatever is left, and says if it cannot.
func (b *background) freeRoom(ctx workflow.Context) {
	if b.undeploy == nil {
		b.undeploy = b.q.execute(ctx, "Remove the e2e namespace", act.Undeploy, 0)
	}
}

func (b *background) explore(ctx workflow.Context) (api.StageResult, error) {
	b.freeRoom(ctx)
	return b.q.explore(ctx)
}

// chaos waits until the first namespace is deployed, so that two activities never work in it at once.
func (b *background) chaos(ctx workflow.Context) (api.StageResult, error) {
	if b.firstNamespace != nil {
		b.q.noticeLoss(b.firstNamespace.Get(ctx, nil))
	}
	return b.q.chaos(ctx)
}

// finish cancels the background work and waits for it, so that teardown cannot overtake any. Its errors
// are not findings: the stages have reported theirs.
func (b *background) finish(ctx workflow.Context) {
	b.cancel()
	for _, work := range []workflow.Future{b.images, b.cluster, b.imported, b.firstNamespace, b.undeploy} {
		if work != nil && !b.q.lost {
			b.q.noticeLoss(work.Get(ctx, nil))
		}
	}
}

package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
)

// background is the work that runs beside other stages, and that those stages do not wait for.
type background struct {
	q      *qualify
	cancel workflow.CancelFunc
	// A future is nil where its work was never started.
	images, cluster, loaded, measure, first, undeploy workflow.Future
}

// startBackground starts nothing for a commit that was refused. Teardown, which always follows, undoes the cluster.
func (q *qualify) startBackground(ctx workflow.Context) *background {
	b := &background{q: q}
	ctx, b.cancel = workflow.WithCancel(ctx)
	if q.passing() {
		b.cluster = q.execute(ctx, "Create the cluster", act.CreateCluster)
		b.images = q.execute(ctx, "Build the images", act.BuildImages)
		var settle workflow.Settable
		b.loaded, settle = workflow.NewFuture(ctx)
		workflow.Go(ctx, func(ctx workflow.Context) { settle.SetError(b.load(ctx)) })
	}
	return b
}

// load need not wait for CI, since an image that lies in the cluster runs nothing.
func (b *background) load(ctx workflow.Context) error {
	if err := b.cluster.Get(ctx, nil); err != nil {
		return err
	}
	if check, err := b.build(ctx); err != nil || len(check.Findings) > 0 {
		return err
	}
	return b.q.execute(ctx, "Load the images into the cluster", act.ImportImages).Get(ctx, nil)
}

func (b *background) build(ctx workflow.Context) (api.StageResult, error) {
	return checked(ctx, b.images)
}

func (b *background) deploy(ctx workflow.Context) (api.StageResult, error) {
	if err := b.loaded.Get(ctx, nil); err != nil {
		return api.StageResult{}, err
	}
	b.measure = b.q.execute(ctx, "Measure whether namespaces are isolated", act.MeasureIsolation)
	deployed := b.q.execute(ctx, "Deploy the candidate", act.Deploy)
	if all := b.q.experiments(); len(all) > 0 && b.q.candidate.Parallel > 1 {
		b.first = workflow.ExecuteActivity(on(ctx, b.q.assignment, "Get the first experiment's namespace ready"), act.DeployAhead, all[0].id())
	}
	check, err := checked(ctx, deployed)
	if check.Copies > 0 {
		// One copy's room is left for replacement pods, and for those that are still terminating.
		room := max(1, check.Copies-1)
		b.q.candidate.Room = min(b.q.candidate.Room, room)
		if b.q.request.Parallel == 0 {
			b.q.candidate.Parallel = min(b.q.candidate.Parallel, room)
		}
	}
	return check, err
}

func (b *background) e2e(ctx workflow.Context) (api.StageResult, error) {
	check, err := checked(ctx, b.q.execute(ctx, "Run the end-to-end tests", act.RunE2E))
	if err == nil {
		// This only frees room early. Teardown removes whatever is left, and says if it cannot.
		b.undeploy = b.q.execute(ctx, "Remove the e2e namespace", act.Undeploy)
	}
	return check, err
}

// chaos lets the first namespace settle, so that two activities never work in it at once.
func (b *background) chaos(ctx workflow.Context) (api.StageResult, error) {
	if b.first != nil {
		b.q.noticeLoss(b.first.Get(ctx, nil))
	}
	return b.q.chaos(ctx)
}

// finish waits for all of it, so that teardown cannot overtake any. What the stages needed, they have
// already heard; evidence says for itself where the isolation went unmeasured.
func (b *background) finish(ctx workflow.Context) {
	b.cancel()
	for _, work := range []workflow.Future{b.images, b.cluster, b.loaded, b.measure, b.first, b.undeploy} {
		if work != nil && !b.q.lost {
			b.q.noticeLoss(work.Get(ctx, nil))
		}
	}
}

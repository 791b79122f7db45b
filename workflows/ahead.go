package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
)

// ahead is the work that runs beside other stages, and that those stages do not wait for.
type ahead struct {
	q      *qualify
	cancel workflow.CancelFunc
	// A future is nil where its work was never started.
	images, cluster, loaded, measure, first, undeploy workflow.Future
}

// getAhead starts nothing for a commit that was refused. Teardown, which always follows, undoes the cluster.
func (q *qualify) getAhead(ctx workflow.Context) *ahead {
	a := &ahead{q: q}
	ctx, a.cancel = workflow.WithCancel(ctx)
	if q.passing() {
		a.cluster = q.execute(ctx, "Create the cluster", act.CreateCluster)
		a.images = q.execute(ctx, "Build the images", act.BuildImages)
		var settle workflow.Settable
		a.loaded, settle = workflow.NewFuture(ctx)
		workflow.Go(ctx, func(ctx workflow.Context) { settle.SetError(a.load(ctx)) })
	}
	return a
}

// load need not wait for CI, since an image that lies in the cluster runs nothing.
func (a *ahead) load(ctx workflow.Context) error {
	if err := a.cluster.Get(ctx, nil); err != nil {
		return err
	}
	if check, err := a.build(ctx); err != nil || len(check.Findings) > 0 {
		return err
	}
	return a.q.execute(ctx, "Load the images into the cluster", act.ImportImages).Get(ctx, nil)
}

func (a *ahead) build(ctx workflow.Context) (api.Check, error) {
	return checked(ctx, a.images)
}

func (a *ahead) deploy(ctx workflow.Context) (api.Check, error) {
	if err := a.loaded.Get(ctx, nil); err != nil {
		return api.Check{}, err
	}
	a.measure = a.q.execute(ctx, "Measure whether namespaces are isolated", act.MeasureIsolation)
	deployed := a.q.execute(ctx, "Deploy the candidate", act.Deploy)
	if all := a.q.experiments(); len(all) > 0 && a.q.candidate.Parallel > 1 {
		a.first = workflow.ExecuteActivity(on(ctx, a.q.assignment, "Get the first experiment's namespace ready"), act.DeployAhead, all[0].id())
	}
	check, err := checked(ctx, deployed)
	if check.Copies > 0 {
		// One copy's room is left for replacement pods, and for those that are still terminating.
		room := max(1, check.Copies-1)
		a.q.candidate.Room = min(a.q.candidate.Room, room)
		if a.q.request.Parallel == 0 {
			a.q.candidate.Parallel = min(a.q.candidate.Parallel, room)
		}
	}
	return check, err
}

func (a *ahead) e2e(ctx workflow.Context) (api.Check, error) {
	check, err := checked(ctx, a.q.execute(ctx, "Run the end-to-end tests", act.RunE2E))
	if err == nil {
		// This only frees room early. Teardown removes whatever is left, and says if it cannot.
		a.undeploy = a.q.execute(ctx, "Remove the e2e namespace", act.Undeploy)
	}
	return check, err
}

// chaos lets the first namespace settle, so that two activities never work in it at once.
func (a *ahead) chaos(ctx workflow.Context) (api.Check, error) {
	if a.first != nil {
		a.q.noticeLoss(a.first.Get(ctx, nil))
	}
	return a.q.chaos(ctx)
}

// finish waits for all of it, so that teardown cannot overtake any. What the stages needed, they have
// already heard; evidence says for itself where the isolation went unmeasured.
func (a *ahead) finish(ctx workflow.Context) {
	a.cancel()
	for _, work := range []workflow.Future{a.images, a.cluster, a.loaded, a.measure, a.first, a.undeploy} {
		if work != nil && !a.q.lost {
			a.q.noticeLoss(work.Get(ctx, nil))
		}
	}
}

package workflows

import (
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// explore runs the search as a child workflow, and shows its news.
func (q *qualify) explore(ctx workflow.Context) (stage api.StageResult, err error) {
	in := ExploreInput{Place: q.place(q.assignment, q.candidate)}
	if asked := q.request.Explore; asked != nil && asked.Budget > 0 {
		in.Until = workflow.Now(ctx).Add(asked.Budget)
	}
	workflow.Go(disconnected(ctx), q.relayNews)
	defer q.inviteAssistants(ctx)()
	err = workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          q.searchID(),
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
		StaticSummary:       "Search for faults that break the system",
	}), Explore, in).Get(ctx, &stage)
	if stage.Findings.Has(verdict.RollbackFailed) {
		q.announceFailedRollback(disconnected(ctx), string(evidence.Explore))
	}
	return stage, err
}

func (q *qualify) relayNews(ctx workflow.Context) {
	for {
		var news api.SearchNews
		workflow.GetSignalChannel(ctx, searchSignal).Receive(ctx, &news)
		q.progress.standing = news.Standing
		for _, e := range news.Events {
			q.post(ctx, event{Event: e})
		}
	}
}

func (q *qualify) searchID() string { return q.assignment.Run + "/explore.search" }

// place never exceeds the run's own limits, which allow for the size of the application.
func (q *qualify) place(machine api.Assignment, its api.Candidate) api.Place {
	return api.Place{Assignment: machine, Parallel: min(its.Parallel, q.candidate.Parallel), MaxNamespaces: min(its.MaxNamespaces, q.candidate.MaxNamespaces)}
}

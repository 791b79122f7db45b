package workflows

import (
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Teardown removes a run's namespaces from the warm cluster after the run has ended, so that nobody waits for that.
// Its result is what it had to leave.
func Teardown(ctx workflow.Context, assignment api.Assignment) (verdict.Findings, error) {
	_, left := removeEnvironment(disconnected(ctx), assignment)
	return conclude(left, left.Verdict(), left.Decisive().Error())
}

func (q *qualify) teardown(ctx workflow.Context, result *api.Result) {
	if q.lost {
		q.post(ctx, skipped(evidence.Teardown))
		return
	}
	q.post(ctx, began(evidence.Teardown, ""))
	if result.TearingDown = result.TearingDown && q.handOverTeardown(ctx); result.TearingDown {
		q.post(ctx, event{Event: api.Event{Stage: evidence.Teardown, State: api.HandedOver}})
		return
	}
	kept, left := removeEnvironment(ctx, q.assignment)
	result.Kept, result.Unsigned = kept, append(result.Unsigned, left...)
	end := ended(evidence.Teardown, "", left.Verdict(), left.Decisive())
	if kept {
		end.State, end.Detail = api.Skipped, "kept for inspection"
	}
	q.post(ctx, end)
}

// handOverTeardown waits for the child to start, since one that has not when its parent ends never does.
func (q *qualify) handOverTeardown(ctx workflow.Context) (started bool) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: api.TeardownID(q.assignment.Run), ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON,
		StaticSummary: "Remove the run's namespaces, and confirm that they are gone",
	})
	return workflow.ExecuteChildWorkflow(ctx, Teardown, q.assignment).GetChildWorkflowExecution().Get(ctx, nil) == nil
}

func removeEnvironment(ctx workflow.Context, assignment api.Assignment) (kept bool, left verdict.Findings) {
	removing := forUndo(ctx, assignment, "Remove the namespaces and the cluster")
	if err := workflow.ExecuteActivity(removing, act.Teardown, assignment.Run).Get(ctx, &kept); err != nil {
		finding := activities.FindingOf(err)
		finding.Code = verdict.TeardownIncomplete
		return false, verdict.Findings{finding}
	}
	return kept, nil
}

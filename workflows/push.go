package workflows

import (
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows/execution"
)

// Push starts the run of a pushed commit. It lets a webhook be answered, and stored durably, before anything
// is cloned. It fails only if the commit could not be fetched, so that a redelivery can try again.
func Push(ctx workflow.Context, in api.PushInput) error {
	if in.Supersedes != "" && in.Supersedes != in.Request.Commit {
		// This fails harmlessly if that push has ended or never arrived.
		_ = workflow.RequestCancelExternalWorkflow(ctx, in.SupersededID(), "").Get(ctx, nil)
	}
	var request api.Request
	err := workflow.ExecuteActivity(onAnyMachine(ctx, "Read the commit's contract", fetchWithin), admission.Identify, in.Request).Get(ctx, &request)
	switch finding := activities.FindingOf(err); {
	case err == nil:
		qualifyOnce(ctx, request)
	case finding.Code.Verdict() == verdict.Refused:
		announceNoRun(ctx, in.Request, "refused: "+finding.Sentence())
	case ctx.Err() == nil:
		announceNoRun(ctx, in.Request, "no worker could fetch the commit; read the workers' logs, then redeliver the push")
		return err
	}
	return nil
}

// fetchWithin is the longest outage of the repository that a push survives.
const fetchWithin = time.Hour

// qualifyOnce reuses the verdict of a run that another trigger started, and repeats only an inconclusive one.
func qualifyOnce(ctx workflow.Context, request api.Request) {
	id := request.WorkflowID()
	for reuse := enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE; ctx.Err() == nil; reuse = enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE {
		child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: id, WorkflowIDReusePolicy: reuse, StaticSummary: request.Summary(),
			ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON, WaitForCancellation: true,
			Memo: map[string]any{api.ProjectKey: request.Project, api.CommitKey: request.Commit},
		}), Qualify, request)
		_, err := execution.Result[api.Result](func(result any) error { return child.Get(ctx, result) })
		if _, taken := errors.AsType[*temporal.ChildWorkflowExecutionAlreadyStartedError](err); !taken {
			if err != nil {
				announceNoRun(ctx, request, "inconclusive: the run was ended from outside")
			}
			return
		}
		var other api.Result
		waiting := onAnyMachine(ctx, "Wait for the run that this commit already has", queueTimeout)
		err = workflow.ExecuteActivity(waiting, admission.AwaitRun, id).Get(ctx, &other)
		if err == nil && other.Verdict != verdict.Inconclusive {
			// The status comes from that run's evidence, and only if the evidence is about this commit.
			status := api.StatusFor(request)
			status.Run, status.Ended = other.Run, true
			announceStatus(ctx, api.EvidenceQueue(other.Machine), status)
			return
		}
	}
}

func announceNoRun(ctx workflow.Context, request api.Request, why string) {
	status := api.StatusFor(request)
	status.Trouble = why
	announceStatus(ctx, api.TaskQueue, status)
}

func announceStatus(ctx workflow.Context, queue string, status api.CommitStatus) {
	announce(ctx, "news/"+workflow.GetInfo(ctx).WorkflowExecution.ID, Announcement{Queue: queue, Status: &status})
}

package workflows

import (
	"errors"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// hasShortIDs is true for a push that began when workflow IDs held 12 digits of a hash. Its history names them so.
func hasShortIDs(ctx workflow.Context) bool {
	return workflow.GetVersion(ctx, "whole-hashes", workflow.DefaultVersion, 1) == workflow.DefaultVersion
}

// Push gives a pushed commit its run. It exists so that a webhook can be answered, and never lost, before
// anything is cloned. It fails only where the commit could not be read, which a redelivery may try again.
func Push(ctx workflow.Context, in api.PushInput) error {
	if in.Supersedes != "" && in.Supersedes != in.Request.Commit {
		superseded := in.SupersededID()
		if hasShortIDs(ctx) {
			superseded = fmt.Sprintf("push/%s/%s/%.12s", in.Request.GitHub, in.Request.Branch, in.Supersedes)
		}
		// This fails where that push has ended, or never came.
		_ = workflow.RequestCancelExternalWorkflow(ctx, superseded, "").Get(ctx, nil)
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

// fetchWithin is how long an outage of the repository may be and still not lose a push.
const fetchWithin = time.Hour

// qualifyOnce takes the answer of a run that another trigger started. Only one that found nothing out is repeated.
func qualifyOnce(ctx workflow.Context, request api.Request) {
	id := request.WorkflowID()
	if hasShortIDs(ctx) {
		id = fmt.Sprintf("%s/%.12s/contract-%.12s", request.Project, request.Commit, strings.TrimPrefix(request.Contract, "sha256:"))
	}
	for reuse := enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE; ctx.Err() == nil; reuse = enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE {
		child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: id, WorkflowIDReusePolicy: reuse, StaticSummary: request.Summary(),
			ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON, WaitForCancellation: true,
			Memo: map[string]any{api.ProjectKey: request.Project, api.CommitKey: request.Commit},
		}), Qualify, request)
		_, err := Concluded[api.Result](func(result any) error { return child.Get(ctx, result) })
		if _, taken := errors.AsType[*temporal.ChildWorkflowExecutionAlreadyStartedError](err); !taken {
			if err != nil {
				announceNoRun(ctx, request, "inconclusive: the run was ended from outside")
			}
			return
		}
		var other api.Result
		waiting := onAnyMachine(ctx, "Wait for the run that this commit already has", backstop)
		if err := workflow.ExecuteActivity(waiting, admission.AwaitRun, id).Get(ctx, &other); err == nil && other.Verdict != verdict.Inconclusive {
			// The status comes from that run's evidence, and only if the evidence is about this commit.
			status := api.StatusFor(request)
			status.Run, status.Ended = other.Run, true
			announceStatus(ctx, api.MachineQueue(other.Machine), status)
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

func onAnyMachine(ctx workflow.Context, summary string, within time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              api.TaskQueue,
		ScheduleToCloseTimeout: within,
		HeartbeatTimeout:       heartbeatTimeout,
		RetryPolicy:            &temporal.RetryPolicy{MaximumInterval: time.Minute},
		Summary:                summary,
	})
}

// Package execution reads workflow executions from the outside: their results, and which are running.
// Clients share it with the worker, so it links no workflow or activity.
package execution

import (
	"context"
	"errors"
	"fmt"
	"iter"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Result reads a workflow's result, whatever its verdict. It fails only for a workflow that reached no
// verdict. get is the Get method of the workflow's future or run.
func Result[T any](get func(result any) error) (T, error) {
	var result T
	err := get(&result)
	var failure *temporal.ApplicationError
	var v verdict.Verdict
	if errors.As(err, &failure) && v.UnmarshalText([]byte(failure.Type())) == nil {
		err = failure.Details(&result)
	}
	return result, err
}

// VersionGone is the reason with which a worker terminates a workflow that no build can continue.
const VersionGone = "the version of Shakedown that began the run is gone"

// LostItsVersion reports whether a closed workflow was terminated with VersionGone.
func LostItsVersion(ctx context.Context, temporal client.Client, workflowID, runID string) bool {
	events := temporal.GetWorkflowHistory(ctx, workflowID, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT)
	if !events.HasNext() {
		return false
	}
	last, _ := events.Next()
	return last.GetWorkflowExecutionTerminatedEventAttributes().GetReason() == VersionGone
}

// Info is what Temporal says about one execution.
type Info = workflowpb.WorkflowExecutionInfo

// List yields the executions that match a visibility query, newest first. An error is the last item.
func List(ctx context.Context, temporal client.Client, query string) iter.Seq2[*Info, error] {
	return func(yield func(*Info, error) bool) {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 200}
		for more := true; more; more = len(request.NextPageToken) > 0 {
			page, err := temporal.ListWorkflow(ctx, request)
			if err != nil {
				yield(nil, fmt.Errorf("list the runs: %w", err))
				return
			}
			for _, info := range page.GetExecutions() {
				if !yield(info, nil) {
					return
				}
			}
			request.NextPageToken = page.GetNextPageToken()
		}
	}
}

// Describe returns an execution's current state, or nil if Temporal does not know it.
func Describe(ctx context.Context, temporal client.Client, workflowID, runID string) (*Info, error) {
	described, err := temporal.DescribeWorkflow(ctx, workflowID, runID)
	if _, unknown := errors.AsType[*serviceerror.NotFound](err); unknown {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return described.RawResponse.GetWorkflowExecutionInfo(), nil
}

// IsRunning is false for nil.
func IsRunning(info *Info) bool { return info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING }

// Memo decodes one field of an execution's memo. A field that is missing or malformed is the zero value.
func Memo[T any](info *Info, key string) (value T) {
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[key], &value)
	return value
}

// Unfinished divides a machine's unfinished runs into those whose workflows are running, and those whose
// workflows have ended and left an environment for `recover`. An active claim names the workflow that is at work,
// which at the end may be the run's teardown.
func Unfinished(ctx context.Context, temporal client.Client, runs *store.Store) (active, ended []store.Claim, err error) {
	claims, err := runs.Unfinished()
	for _, claim := range claims {
		info, err := Describe(ctx, temporal, claim.WorkflowID, claim.Execution)
		if err == nil && !IsRunning(info) {
			if info, err = Describe(ctx, temporal, api.TeardownID(claim.Run), ""); IsRunning(info) {
				claim.WorkflowID, claim.Execution = info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId()
			}
		}
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("ask Temporal about run %s: %w", claim.Run, err)
		case IsRunning(info):
			active = append(active, claim)
		case !runs.Finished(claim.Run): // it may have finished since it was listed
			ended = append(ended, claim)
		}
	}
	return active, ended, err
}

// Idle reports whether a machine's own Temporal is known to have no workflow running.
func Idle(ctx context.Context, temporal client.Client, runs *store.Store) bool {
	// The count lags a moment behind a new workflow, so the machine's runs are also checked one by one.
	if active, _, err := Unfinished(ctx, temporal, runs); err != nil || len(active) > 0 {
		return false
	}
	running, err := temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: `ExecutionStatus = "Running"`})
	return err == nil && running.GetCount() == 0
}

// ID is that of the run or the fix loop which an execution is.
func ID(info *Info) string {
	request := api.Request{Project: Memo[string](info, api.ProjectKey), Commit: Memo[string](info, api.CommitKey)}
	if IsLoop(info) {
		return fixloop.Request{First: request}.LoopID(info.GetExecution().GetRunId())
	}
	return request.RunID(info.GetExecution().GetRunId())
}

// IsLoop tells a fix loop from a run.
func IsLoop(info *Info) bool { return info.GetType().GetName() == api.ImproveWorkflow }

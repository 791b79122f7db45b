// Package execution reads workflow executions from the outside: their results, and which are running.
// Clients share it with the worker, so it links no workflow or activity.
package execution

import (
	"context"
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/model/verdict"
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

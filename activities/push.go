package activities

import (
	"context"
	"errors"
	"log/slog"

	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/run/commit"
)

// Identify reads a pushed commit's project and contract, which its run is named by.
func (d *Admission) Identify(ctx context.Context, request api.Request) (api.Request, error) {
	defer heartbeat(ctx)()
	identified, err := commit.Identify(ctx, request)
	return identified, classify(ctx, err, func(text string) { slog.Error(text, "repository", request.GitHub, "commit", request.Commit) })
}

// AwaitRun gives the result of the newest run with a workflow ID. One that reached no verdict is inconclusive.
func (d *Admission) AwaitRun(ctx context.Context, workflowID string) (result api.Result, err error) {
	defer heartbeat(ctx)()
	err = d.temporal.GetWorkflow(ctx, workflowID, "").Get(ctx, &result)
	if _, closed := errors.AsType[*temporal.WorkflowExecutionError](err); !closed {
		return result, classify(ctx, err, func(text string) { slog.Error(text) })
	}
	// A run that did not pass carries its result in its failure.
	if failure, concluded := errors.AsType[*temporal.ApplicationError](err); concluded && failure.Details(&result) == nil {
		return result, nil
	}
	return api.Result{}, nil
}

package activities

import (
	"context"
	"errors"
	"log/slog"

	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/workflows/execution"
)

// Identify reads a pushed commit's project and contract, which make up its run's workflow ID.
func (a *Admission) Identify(ctx context.Context, request api.Request) (api.Request, error) {
	defer heartbeat(ctx)()
	identified, err := commit.Identify(ctx, request)
	return identified, classify(ctx, err, func(text string) { slog.Error(text, "repository", request.GitHub, "commit", request.Commit) })
}

// AwaitRun waits for the result of the newest run with a workflow ID. One that reached no verdict is inconclusive.
func (a *Admission) AwaitRun(ctx context.Context, workflowID string) (result api.Result, err error) {
	defer heartbeat(ctx)()
	run := a.temporal.GetWorkflow(ctx, workflowID, "")
	result, err = execution.Result[api.Result](func(result any) error { return run.Get(ctx, result) })
	if _, closed := errors.AsType[*temporal.WorkflowExecutionError](err); closed {
		return api.Result{}, nil
	}
	return result, classify(ctx, err, func(text string) { slog.Error(text) })
}

package execution

import (
	"context"
	"errors"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/run/store"
)

// InUse holds the IDs of the runs and loops that are in progress or waiting for a worker, and of their commits.
func InUse(ctx context.Context, temporal client.Client) (map[string]bool, error) {
	used := map[string]bool{}
	for info, err := range List(ctx, temporal, `WorkflowType IN ("Qualify", "Improve") AND ExecutionStatus = "Running"`) {
		if err != nil {
			return nil, err
		}
		used[ID(info)], used[Memo[string](info, api.CommitKey)] = true, true
	}
	return used, nil
}

// Forget deletes from the local Temporal the histories of pruned runs' experiments, which are most of its database. A run's
// own stays, so that a push which is delivered again still finds it, unless it is a draft's.
func Forget(ctx context.Context, temporal client.Client, runs []store.Claim) (err error) {
	for _, run := range runs {
		err = errors.Join(err, forget(ctx, temporal, run))
	}
	return err
}

func forget(ctx context.Context, temporal client.Client, run store.Claim) error {
	var ended []*commonpb.WorkflowExecution
	for info, err := range List(ctx, temporal, fmt.Sprintf(`WorkflowId STARTS_WITH %q AND ExecutionStatus != "Running"`, run.Run+"/")) {
		if err != nil {
			return err
		}
		ended = append(ended, info.GetExecution())
	}
	if run.Request.Draft {
		ended = append(ended, &commonpb.WorkflowExecution{WorkflowId: run.WorkflowID, RunId: run.Execution})
	}
	for _, execution := range ended {
		_, err := temporal.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
			Namespace: client.DefaultNamespace, WorkflowExecution: execution,
		})
		if _, gone := errors.AsType[*serviceerror.NotFound](err); err != nil && !gone {
			return fmt.Errorf("delete the history of %s: %w", execution.GetWorkflowId(), err)
		}
	}
	return nil
}

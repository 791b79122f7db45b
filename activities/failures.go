package activities

import (
	"context"
	"fmt"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/shakedown/shakedown/internal/api"
)

// fleetFailures lists the runs that failed on any worker, as far back as Temporal remembers.
func fleetFailures(ctx context.Context) ([]api.Failure, error) {
	// A run that has failed may still be tearing down, or have been terminated there.
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: `WorkflowType = "Qualify" AND ExecutionStatus != "Completed"`}
	var failures []api.Failure
	for {
		page, err := activity.GetClient(ctx).ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("ask Temporal for earlier failures: %w", err)
		}
		for _, w := range page.GetExecutions() {
			var failure api.Failure
			if memo := w.GetMemo().GetFields()[api.FailureKey]; memo != nil && converter.GetDefaultDataConverter().FromPayload(memo, &failure) == nil {
				failures = append(failures, failure)
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return failures, nil
		}
	}
}

package activities

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/activity"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/workflows/execution"
)

// fleetFailures lists the runs that failed on any worker, as far back as Temporal remembers.
func fleetFailures(ctx context.Context) ([]api.Failure, error) {
	// A run that has failed may still be tearing down, or have been terminated there.
	const query = `WorkflowType = "Qualify" AND ExecutionStatus != "Completed"`
	var failures []api.Failure
	for info, err := range execution.List(ctx, activity.GetClient(ctx), query) {
		if err != nil {
			return nil, fmt.Errorf("ask Temporal for earlier failures: %w", err)
		}
		if failure := execution.Memo[api.Failure](info, api.FailureKey); failure.Run != "" {
			failures = append(failures, failure)
		}
	}
	return failures, nil
}

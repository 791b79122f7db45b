package workflows

import (
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// conclude fails a workflow that did not pass, so that Temporal's list shows it in red. The result
// travels in the failure, where execution.Result finds it.
func conclude[T any](result T, v verdict.Verdict, headline string) (T, error) {
	if v == verdict.Passed {
		return result, nil
	}
	return result, temporal.NewNonRetryableApplicationError(headline, v.String(), nil, result)
}

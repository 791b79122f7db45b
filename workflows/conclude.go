package workflows

import (
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// conclude fails a workflow that did not pass, so that Temporal's list shows it in red. The result
// travels with the failure, which is never retried.
func conclude[T any](result T, v verdict.Verdict, headline string) (T, error) {
	if v == verdict.Passed {
		return result, nil
	}
	return result, temporal.NewNonRetryableApplicationError(headline, v.String(), nil, result)
}

// Concluded reads the result of Qualify or Experiment, whatever its verdict. It fails only for a
// workflow that reached none. get is the Get method of its future or its run.
func Concluded[T any](get func(result any) error) (T, error) {
	var result T
	err := get(&result)
	var failure *temporal.ApplicationError
	var v verdict.Verdict
	if errors.As(err, &failure) && v.UnmarshalText([]byte(failure.Type())) == nil {
		err = failure.Details(&result)
	}
	return result, err
}

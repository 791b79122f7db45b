package activities

import (
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// FindingOf says what an activity's error means for the verdict. It is empty for nil.
func FindingOf(err error) verdict.Finding {
	var finding verdict.Finding
	var activity *temporal.ActivityError
	var application *temporal.ApplicationError
	var timeout *temporal.TimeoutError
	switch {
	case err == nil:
	case temporal.IsCanceledError(err):
		finding = verdict.Found(verdict.Cancelled, "the run was cancelled")
	case errors.As(err, &timeout) && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START:
		finding = verdict.Found(verdict.MachineLost, "the run's machine stopped taking work")
	case errors.As(err, &activity) && activity.RetryState() == enumspb.RETRY_STATE_CANCEL_REQUESTED && timeout != nil:
		// The worker died before it heard of the cancellation, and Temporal does not offer the work again.
		finding = verdict.Found(verdict.Cancelled, "the run was cancelled")
	case timeout != nil:
		finding = verdict.Found(verdict.HarnessError, "an activity kept timing out")
	case !errors.As(err, &application):
		finding = verdict.Found(verdict.HarnessError, "a workflow or activity was ended from outside")
	case application.Details(&finding) != nil || finding.Code == "":
		finding = verdict.Found(verdict.HarnessError, "%s", application.Message())
	}
	return finding
}

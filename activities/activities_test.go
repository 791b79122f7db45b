package activities

import (
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestATimeoutIsNamedByItsCause(t *testing.T) {
	for _, c := range []struct {
		timeout enumspb.TimeoutType
		retry   enumspb.RetryState
		want    verdict.Code
	}{
		{enumspb.TIMEOUT_TYPE_HEARTBEAT, enumspb.RETRY_STATE_CANCEL_REQUESTED, verdict.Cancelled},
		{enumspb.TIMEOUT_TYPE_HEARTBEAT, enumspb.RETRY_STATE_MAXIMUM_ATTEMPTS_REACHED, verdict.HarnessError},
		{enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START, enumspb.RETRY_STATE_NON_RETRYABLE_FAILURE, verdict.MachineLost},
	} {
		err := temporal.GetDefaultFailureConverter().FailureToError(&failurepb.Failure{
			FailureInfo: &failurepb.Failure_ActivityFailureInfo{ActivityFailureInfo: &failurepb.ActivityFailureInfo{RetryState: c.retry}},
			Cause: &failurepb.Failure{
				FailureInfo: &failurepb.Failure_TimeoutFailureInfo{TimeoutFailureInfo: &failurepb.TimeoutFailureInfo{TimeoutType: c.timeout}},
			},
		})
		if got := FindingOf(err).Code; got != c.want {
			t.Errorf("%s with %s: want %s, got %s", c.timeout, c.retry, c.want, got)
		}
	}
}

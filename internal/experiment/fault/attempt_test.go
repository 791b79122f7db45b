package fault

import (
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestAFailureStandsOnlyWhereTheClusterAnswered(t *testing.T) {
	now := time.Now()
	// silentFor is a kubelet that stopped that long ago, and has not come back.
	silentFor := func(length time.Duration) func(time.Time) []evidence.Outage {
		return func(origin time.Time) []evidence.Outage {
			if length == 0 {
				return nil
			}
			return []evidence.Outage{{Part: "the kubelet", From: evidence.Millis(max(0, now.Add(-length).Sub(origin).Milliseconds())), Ongoing: true}}
		}
	}
	const retried verdict.Code = ""
	for _, tt := range []struct {
		found  verdict.Code
		silent time.Duration
		want   verdict.Code
	}{
		{verdict.NotConverged, 0, verdict.NotConverged},
		{verdict.NotConverged, 5 * time.Second, verdict.ClusterUnhealthy},
		{verdict.FaultNotActivated, 5 * time.Second, verdict.ClusterUnhealthy},
		{verdict.RollbackFailed, 0, verdict.RollbackFailed},
		{verdict.RollbackFailed, time.Minute, retried},
		{verdict.RollbackFailed, time.Hour, verdict.RollbackFailed},
	} {
		err := attributeToOutage(verdict.Found(tt.found, "not ready"), now.Add(-30*time.Second), silentFor(tt.silent))
		if finding, _ := verdict.AsFinding(err); err == nil || finding.Code != tt.want {
			t.Errorf("%s after %v of silence: want an error with code %q, got %v", tt.found, tt.silent, tt.want, err)
		}
	}
}

package staging

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestAStageIsBlamedOnlyWithoutAnOutage(t *testing.T) {
	stall := []evidence.Outage{{Part: "the API server", From: 2000, To: 8000}}
	for _, tt := range []struct {
		found   verdict.Code
		outages []evidence.Outage
		want    verdict.Code
		says    string
	}{
		{verdict.E2EFailed, nil, verdict.E2EFailed, "as found"},
		{verdict.E2EFailed, stall, verdict.ClusterUnhealthy, "the API server did not answer for 6s"},
		{verdict.DeployFailed, stall, verdict.ClusterUnhealthy, "as found"},
		{verdict.ObjectRefused, stall, verdict.ObjectRefused, "as found"},
	} {
		check := withholdBlame(api.StageResult{Findings: verdict.Findings{verdict.Found(tt.found, "as found")}}, tt.outages)
		if got := check.Findings.Decisive(); got.Code != tt.want || !strings.Contains(got.Sentence(), tt.says) {
			t.Errorf("%s with the outages %v: want %s and %q, got %v", tt.found, tt.outages, tt.want, tt.says, got)
		}
	}
}

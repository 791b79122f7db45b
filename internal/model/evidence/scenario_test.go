package evidence

import (
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestAControlsSideEffectsAreLeftOutOfAFailure(t *testing.T) {
	j := Judgement{Verdict: verdict.Failed, Findings: verdict.Findings{
		{Code: verdict.NotConverged}, {Code: verdict.ControlDidNotFail},
		{Code: verdict.FaultNotActivated, Check: "control gate until"}, {Code: verdict.RollbackFailed, Check: "control"},
	}}
	if got := j.Relevant().Codes(); !slices.Equal(got, []verdict.Code{verdict.NotConverged, verdict.RollbackFailed}) {
		t.Errorf("got %v", got)
	}
	if j.Verdict = verdict.Inconclusive; len(j.Relevant()) != len(j.Findings) {
		t.Errorf("with no failure, got %v", j.Relevant())
	}
}

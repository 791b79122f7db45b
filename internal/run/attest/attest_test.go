package attest

import (
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestTheFleetsFailuresCountOnlyForTheirTreeAndContract(t *testing.T) {
	failure := func(run, tree, contract string, ended int64) api.Failure {
		attempt := evidence.Attempt{Run: run, Verdict: verdict.Failed, Ended: time.Unix(ended, 0)}
		return api.Failure{Attempt: attempt, Tree: tree, Contract: contract}
	}
	run := evidence.Run{Tree: "t", Contract: evidence.Contract{Digest: "c"}, Attempts: []evidence.Attempt{{Run: "here"}}}
	got := withFailures(run, []api.Failure{
		failure("here", "t", "c", 2), failure("there", "t", "c", 1), failure("other tree", "u", "c", 3), failure("other contract", "t", "d", 4),
	}).Attempts
	if len(got) != 2 || got[0].Run != "there" || got[1].Run != "here" || got[1].Verdict != verdict.Failed {
		t.Errorf("got %+v", got)
	}
}

package story

import (
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func charge(at int64, pod string, identity int) traffic.Line {
	return traffic.Line{At: at, From: "deployment/worker", Caller: pod, To: "witness/bank", Protocol: "http", Verb: "POST", Summary: "#c", Identity: identity, Call: identity, Outcome: "200"}
}

func TestTheStoryOfASecondCharge(t *testing.T) {
	usual := kindOf(charge(0, "", 0))
	usual.Count, usual.Outcomes = 2, map[string]int{"200": 2}
	baseline := evidence.Scenario{
		Judgement: evidence.Judgement{Verdict: verdict.Passed}, Experiment: &evidence.Record{Traffic: &traffic.Digest{Kinds: []traffic.Kind{usual}}},
	}

	held, again := charge(1500, "worker-x1", 2), charge(6600, "worker-z9", 2)
	held.Gated, held.Outcome, again.Duplicate = true, "", true
	startUp := traffic.Line{At: 3000, From: "deployment/worker", Caller: "worker-z9", To: "deployment/db", Callee: "db-1", Verb: "CREATE", Outcome: "ok"}
	record := &evidence.Record{
		Marks:   []evidence.Mark{{Event: evidence.Begun, At: 1000}, {Event: evidence.Injecting, At: 1600}, {Event: evidence.Restoring, At: 9000}},
		Traffic: &traffic.Digest{Kinds: []traffic.Kind{usual}, Excerpt: []traffic.Line{charge(1200, "worker-x1", 1), held, startUp, again}},
	}
	record.Activation = &evidence.Proof{Facts: field.Set{"pod": field.String("worker-x1")}}
	failed := evidence.Scenario{
		Rules: evidence.Rules{Fault: &evidence.FaultRules{Kind: scenarios.PodDelete, Target: "deployment/worker"}}, Experiment: record,
		Judgement: evidence.Judgement{Verdict: verdict.Failed, Findings: verdict.Findings{{Code: verdict.ContractViolated, Check: field.DuplicateCalls, Want: "0", Got: "1"}}},
	}

	told := Tell(evidence.Run{Scenarios: []evidence.Scenario{baseline, failed}}, failed, Quotes{"#c": "POST /charge"})
	want := []string{
		"0.50 s: worker-a sent bank POST /charge for identity 2: it was acted on, and the gate held the answer",
		"0.60 s: worker-a was deleted",
		"5.60 s: worker-b sent bank POST /charge for identity 2 again, 5.1 s later: 200. Here the run first departs from the baseline, which has no duplicate",
	}
	if got := told.Short(); !slices.Equal(got, want) {
		t.Errorf("want %q,\ngot  %q", want, got)
	}
	if last := told.Beats[len(told.Beats)-1]; last.Kind != Violation || !slices.Equal(told.Actors, []string{"worker-a", "bank", "worker-b", "db"}) {
		t.Errorf("got the actors %q, and at the end %+v", told.Actors, last)
	}
}

package judge

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

func goodRun(t *testing.T) evidence.Run {
	baseline := jobRules(t)
	baseline.Name, baseline.Fault, baseline.Steps = "baseline", nil, baseline.Steps[:1]
	run := evidence.Run{
		Version: evidence.Version, Project: "shop", Dir: "apps/shop", Commit: commit, Source: evidence.Runtime, Isolation: "bubblewrap",
		Images:    []evidence.Image{{Origin: evidence.Pulled}, {Origin: evidence.Built}},
		Contract:  evidence.Contract{Reviewer: "ada", Scenarios: []string{"baseline", "slow"}},
		Scenarios: []evidence.Scenario{{Rules: baseline, Experiment: play(started + converged)}, {Rules: jobRules(t), Experiment: play(healthy)}},
	}
	for _, name := range evidence.Judged() {
		run.Stages = append(run.Stages, evidence.Stage{Name: name})
	}
	return run
}

func failedBefore(r *evidence.Run) {
	r.Attempts = []evidence.Attempt{{Run: "r0", Verdict: verdict.Failed}, {Run: "r1", Verdict: verdict.Passed}}
}

func TestWhatDoesNotStandInTheWay(t *testing.T) {
	for name, change := range map[string]func(*evidence.Run){
		"published_only":      func(r *evidence.Run) { r.Images, r.Contract.PublishedOnly = r.Images[:1], true },
		"images of version 1": func(r *evidence.Run) { r.Images, r.Version = []evidence.Image{{}}, 1 },
		"an inconclusive attempt": func(r *evidence.Run) {
			r.Attempts = []evidence.Attempt{{Codes: []verdict.Code{verdict.ClusterUnhealthy}}}
		},
	} {
		run := goodRun(t)
		change(&run)
		if got := Reverified(Run(run)).Outcome; !got.Qualifies {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAPassAfterAFailureQualifiesOnlyWhereAGateAcceptsIt(t *testing.T) {
	stated, unstated := goodRun(t), Run(goodRun(t))
	failedBefore(&stated)
	failedBefore(&unstated)
	for _, signed := range []evidence.Run{Run(stated), unstated} {
		if got := Reverified(signed).Outcome; got.Qualifies || len(got.Reasons) != 1 {
			t.Errorf("got %+v", got)
		}
		if got := Objections(signed, Demands{AcceptEarlierFailure: true}); len(got) > 0 {
			t.Errorf("got %q", got)
		}
	}
}

func TestPassingIsNotQualifying(t *testing.T) {
	if got := Run(goodRun(t)).Outcome; !got.Qualifies || got.Verdict != verdict.Passed {
		t.Fatalf("a good run gave %+v", got)
	}
	for _, c := range []struct {
		want   verdict.Verdict
		reason string
		change func(*evidence.Run)
	}{
		{verdict.Passed, "draft", func(r *evidence.Run) { r.Draft = true }},
		{verdict.Passed, "fixtures", func(r *evidence.Run) { r.Source = evidence.Fixture }},
		{verdict.Passed, "no trusted reviewer", func(r *evidence.Run) { r.Contract.Reviewer = "" }},
		{verdict.Passed, "no image was built", func(r *evidence.Run) { r.Images = r.Images[:1] }},
		{verdict.Passed, "no image was built", func(r *evidence.Run) { r.Images[1].Origin = "" }},
		{verdict.Passed, "run r0 failed", failedBefore},
		{verdict.Passed, "partial: 1 of 2", func(r *evidence.Run) { r.Scenarios = r.Scenarios[1:] }},
		{verdict.Passed, "baseline-only", func(r *evidence.Run) { r.Scenarios, r.Contract.Scenarios = r.Scenarios[:1], r.Contract.Scenarios[:1] }},
		{verdict.Inconclusive, "inconclusive", func(r *evidence.Run) { r.Scenarios, r.Contract.Scenarios = nil, nil }},
		{verdict.Inconclusive, "inconclusive", func(r *evidence.Run) { r.Scenarios[1].Experiment = nil }},
		{verdict.Inconclusive, "inconclusive", func(r *evidence.Run) { r.Scenarios[1].Rules.Violates = []string{"status"} }},
		{verdict.Inconclusive, "inconclusive", func(r *evidence.Run) { r.Stages[1].Skipped = true }},
		{verdict.Inconclusive, "inconclusive", func(r *evidence.Run) { r.Stages = r.Stages[1:] }},
		{verdict.Inconclusive, "inconclusive", func(r *evidence.Run) { *r = evidence.Run{} }},
		{verdict.Refused, "refused", func(r *evidence.Run) { r.Stages[0].Findings = verdict.Findings{{Code: verdict.ContractChanged}} }},
		{verdict.Failed, "failed", func(r *evidence.Run) { r.Stages[1].Findings = verdict.Findings{{Code: verdict.CIFailed}} }},
	} {
		run := goodRun(t)
		c.change(&run)
		if got := Run(run).Outcome; got.Qualifies || got.Verdict != c.want || !strings.Contains(strings.Join(got.Reasons, ";"), c.reason) {
			t.Errorf("want %s because %q, got %+v", c.want, c.reason, got)
		}
	}
}

func TestFailedBaselineTakesEveryPass(t *testing.T) {
	run := goodRun(t)
	run.Scenarios[0].Experiment = play(started + "converging status=failed*3")
	run = Run(run)
	if got := run.Scenarios[1].Judgement; run.Outcome.Verdict != verdict.Failed || !got.Findings.Has(verdict.UnhealthyBeforeFault) {
		t.Errorf("got %+v and %+v", run.Outcome, got)
	}
}

func TestObjections(t *testing.T) {
	for _, c := range []struct {
		want    string
		demands Demands
		change  func(*evidence.Run)
	}{
		{demands: Demands{Commit: "0123456", Project: "shop", Dir: "./apps/shop/", Isolation: "bubblewrap"}},
		{want: `not "till"`, demands: Demands{Project: "till"}},
		{want: `not "."`, demands: Demands{Dir: "."}},
		{want: "too old to name its directory", demands: Demands{Dir: "."}, change: func(r *evidence.Run) { r.Dir = "" }},
		{want: "not 0123457", demands: Demands{Commit: "0123457"}},
		{want: "not 01", demands: Demands{Commit: "01"}},
		{want: `isolation "none"`, demands: Demands{Isolation: "bubblewrap"}, change: func(r *evidence.Run) { r.Isolation = "none" }},
		{want: "run r0 failed", change: failedBefore},
		{demands: Demands{AcceptEarlierFailure: true}, change: failedBefore},
		{want: "does not follow from its observations", change: func(r *evidence.Run) { r.Scenarios[1].Experiment = play(started + injected + "calls=9") }},
	} {
		signed := Run(goodRun(t))
		if c.change != nil {
			c.change(&signed)
		}
		if got := strings.Join(Objections(signed, c.demands), ";"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("want %q, got %q", c.want, got)
		}
	}
}

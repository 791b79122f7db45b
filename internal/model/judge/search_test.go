package judge

import (
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestOnlyInvariantsSetsTheSteadyStateAsideAndKeepsTheStandingChecks(t *testing.T) {
	rules := rulesOf(t, "only_invariants: true\nexpect: {failed: {max: 2}}")
	if got := names(rules.Expect); !slices.Equal(got, []string{"failed"}) || len(rules.Invariants) != 2 {
		t.Errorf("it expects %v, with the invariants %v", got, rules.Invariants)
	}
	if replaced := rules.Standing.Replaced; slices.Contains(replaced, field.DuplicateCalls) || !slices.Contains(replaced, field.OfStream("", 1, field.Errors)) {
		t.Errorf("it replaces %v", replaced)
	}
}

func TestWhatATrialShows(t *testing.T) {
	for want, codes := range map[evidence.TrialResult][]verdict.Code{
		evidence.Held:       {},
		evidence.Broke:      {verdict.OperationRejected, verdict.ContractViolated},
		evidence.Rejected:   {verdict.OperationRejected},
		evidence.NotReached: {verdict.GateNotReached},
		evidence.Unclear:    {verdict.FaultNotActivated},
	} {
		var j evidence.Judgement
		for _, code := range codes {
			j.Findings = append(j.Findings, verdict.Finding{Code: code})
		}
		if j.Verdict = j.Findings.Verdict(); Trial(evidence.Trial{}, j).Result != want {
			t.Errorf("%v: want %s", codes, want)
		}
	}
}

func TestASearchDecidesItsRun(t *testing.T) {
	broken := evidence.Scenario{Rules: jobRules(t), Experiment: play(started + injected + waited + restored + "converging status=done,outputs=2,calls=3*4 ended")}
	trials := func(results ...evidence.TrialResult) (all []evidence.Trial) {
		for _, result := range results {
			all = append(all, evidence.Trial{Purpose: evidence.Try, Faults: make([]evidence.Placement, 1), Result: result})
		}
		return all
	}
	held := trials(evidence.Held, evidence.NotReached)
	for name, c := range map[string]struct {
		search evidence.Search
		want   verdict.Code
	}{
		"nothing broke":      {search: evidence.Search{Trials: held}},
		"a finding":          {evidence.Search{Trials: held, Findings: []evidence.SearchFinding{{Reproduced: 1, Scenario: broken}}}, verdict.ContractViolated},
		"it broke only once": {evidence.Search{Trials: held, Findings: []evidence.SearchFinding{{Scenario: broken}}}, verdict.NotReproduced},
		"it fails unharmed":  {evidence.Search{Unharmed: &broken}, verdict.UnhealthyBeforeFault},
		"no trial":           {evidence.Search{}, verdict.NothingSearched},
		"few had a result":   {evidence.Search{Trials: trials(evidence.Held, evidence.NotReached, evidence.Rejected)}, verdict.NothingSearched},
		"a fault stayed":     {evidence.Search{Trials: append(held, evidence.Trial{Codes: []verdict.Code{verdict.RollbackFailed}})}, verdict.RollbackFailed},
	} {
		for _, alone := range []bool{false, true} {
			run := goodRun(t)
			run.Search, run.Stages = &c.search, append(run.Stages, evidence.Stage{Name: evidence.Explore})
			if c.search.Alone = alone; alone {
				run.Scenarios = nil
			}
			got := Run(Run(run)).Outcome
			if failed := Attempt(Run(run)) == verdict.Failed; failed != (len(c.search.Findings) > 0) {
				t.Errorf("%s: it counts as a failed attempt: %t", name, failed)
			}
			if c.want == "" && (got.Verdict != verdict.Passed || got.Qualifies == alone) || c.want != "" && (got.Verdict != c.want.Verdict() || !slices.Equal(got.Codes, []verdict.Code{c.want})) {
				t.Errorf("%s, alone %t: got %+v", name, alone, got)
			}
		}
	}
}

func TestARunThatWasToSearchAndDidNotHasNotPassed(t *testing.T) {
	run := goodRun(t)
	if run.Search = new(evidence.Search); Run(run).Outcome.Verdict != verdict.Inconclusive {
		t.Error("a full run passed without its search")
	}
	run.Search.Alone, run.Scenarios, run.Stages[1].Findings = true, nil, verdict.Findings{{Code: verdict.CIFailed}}
	if got := Run(run).Outcome.Verdict; got != verdict.Inconclusive {
		t.Errorf("a search behind a red CI %s", got)
	}
}

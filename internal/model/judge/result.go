package judge

import (
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Result is the short form of one experiment's judgement. The workflows carry it, and never recompute it.
type Result struct {
	Verdict verdict.Verdict `json:"verdict"`
	Codes   []verdict.Code  `json:"codes"`
	// Finding is the one that decided the verdict.
	Finding verdict.Finding `json:"finding,omitzero"`
	// Violated is what a control broke.
	Violated []string `json:"violated,omitempty"`
}

// ResultOf is the result that follows from some findings.
func ResultOf(findings verdict.Findings) Result {
	return Result{Verdict: findings.Verdict(), Codes: findings.Codes(), Finding: findings.Decisive()}
}

// Conclude judges the finished record of a scenario, or of its control.
func Conclude(rules evidence.Rules, record evidence.Record, control bool) Result {
	if !control {
		return ResultOf(Experiment(rules, record).Findings)
	}
	judgement, findings := Control(rules, record)
	result := ResultOf(findings)
	result.Violated = judgement.Violated
	return result
}

// Counts are of scenarios. One is counted once its control has ended too.
type Counts struct {
	Total        int `json:"total"`
	Passed       int `json:"passed"`
	Failed       int `json:"failed"`
	Inconclusive int `json:"inconclusive"`
}

// A Tally combines the verdicts of a run's experiments as they arrive. Its owner sets Total.
type Tally struct {
	Counts
	// halves holds the first verdict of each scenario that has a control, and so gets two.
	halves   map[string]verdict.Verdict
	verdicts []verdict.Verdict
}

// Add takes the verdict of a scenario or of its control.
func (t *Tally) Add(scenario string, hasControl bool, v verdict.Verdict) {
	t.verdicts = append(t.verdicts, v)
	if other, second := t.halves[scenario]; second {
		v = verdict.Combine(v, other)
	} else if hasControl {
		if t.halves == nil {
			t.halves = map[string]verdict.Verdict{}
		}
		t.halves[scenario] = v
		return
	}
	switch v {
	case verdict.Passed:
		t.Passed++
	case verdict.Failed:
		t.Failed++
	default:
		t.Inconclusive++
	}
}

// Stage gives a stage its verdict, both while the run goes on and in its evidence. The chaos stage
// answers for the scenarios, and passes only if every one of them has passed.
func (t *Tally) Stage(stage evidence.Stage) verdict.Verdict {
	own := stage.Findings.Verdict()
	switch {
	case stage.Skipped:
		return verdict.Inconclusive
	case stage.Name != evidence.Chaos:
		return own
	case t.Passed < t.Total:
		own = verdict.Combine(own, verdict.Inconclusive)
	}
	return verdict.Combine(own, verdict.Combine(t.verdicts...))
}

package judge

import (
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Counts are of scenarios. One is counted once its control and its repeats have ended too.
type Counts struct {
	Total        int `json:"total"`
	Passed       int `json:"passed"`
	Failed       int `json:"failed"`
	Inconclusive int `json:"inconclusive"`
}

// A Tally combines the verdicts of a run's experiments as they arrive. Its owner sets Total.
type Tally struct {
	Counts
	ofScenario map[string][]verdict.Verdict
	verdicts   []verdict.Verdict
}

// Add takes the verdict of one of a scenario's experiments, of which it has some number.
func (t *Tally) Add(scenario string, experiments int, v verdict.Verdict) {
	if t.ofScenario == nil {
		t.ofScenario = map[string][]verdict.Verdict{}
	}
	t.verdicts, t.ofScenario[scenario] = append(t.verdicts, v), append(t.ofScenario[scenario], v)
	if len(t.ofScenario[scenario]) < experiments {
		return
	}
	switch verdict.Combine(t.ofScenario[scenario]...) {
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

package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// discountUnwitnessedCalls takes the pass from a scenario whose fault made the application try a host that it never tries
// unharmed. In production that call would have gone through, and here no witness could count it.
func discountUnwitnessedCalls(run evidence.Run) {
	usual, hasBaseline := usualStrays(run.Scenarios)
	if !hasBaseline && len(run.Scenarios) < len(run.Contract.Scenarios) {
		return // the whole run has what it takes to tell
	}
	for i, s := range run.Scenarios {
		j := &run.Scenarios[i].Judgement
		for _, stray := range straysOf(s) {
			if stray.Provoked && !usual[stray.Host] && j.Verdict == verdict.Passed {
				j.Findings = verdict.Findings{verdict.Found(verdict.UnwitnessedCall, "after the fault, %s tried to reach %s, a host for which there is no witness", stray.From, stray.Host)}
				j.Verdict = j.Findings.Verdict()
			}
		}
	}
}

// usualStrays holds the hosts that the application tries with no fault to provoke it, as for its telemetry.
func usualStrays(all []evidence.Scenario) (usual map[string]bool, hasBaseline bool) {
	usual = map[string]bool{}
	for _, s := range all {
		hasBaseline = hasBaseline || s.Rules.IsBaseline()
		for _, stray := range straysOf(s) {
			usual[stray.Host] = usual[stray.Host] || !stray.Provoked
		}
	}
	return usual, hasBaseline
}

func straysOf(s evidence.Scenario) (all []traffic.Stray) {
	if s.Experiment == nil {
		return nil
	}
	for _, record := range slices.Concat([]evidence.Record{*s.Experiment}, s.Repeats) {
		if record.Traffic != nil {
			all = append(all, record.Traffic.Strays...)
		}
	}
	return all
}

package judge

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Trial fills in what a search learns from one of its experiments.
func Trial(trial evidence.Trial, j evidence.Judgement) evidence.Trial {
	trial.Codes, trial.Proved, trial.Violated = j.Findings.Codes(), j.FaultProved, nil
	for _, f := range violations(j) {
		trial.Violated = append(trial.Violated, cmp.Or(f.Check, string(f.Code)))
	}
	trial.Violated = slices.Compact(slices.Sorted(slices.Values(trial.Violated)))
	switch {
	case j.Verdict == verdict.Passed:
		trial.Result = evidence.Held
	case len(trial.Violated) > 0:
		trial.Result = evidence.Broke
	case j.Findings.Has(verdict.OperationRejected), j.Findings.Has(verdict.OperationUnknown):
		trial.Result = evidence.Rejected
	case j.Findings.Has(verdict.GateNotReached):
		trial.Result = evidence.NotReached
	default:
		trial.Result = evidence.Unclear
	}
	return trial
}

// violations leaves out an error that the client was given, which is a fair answer to a fault.
func violations(j evidence.Judgement) verdict.Findings {
	return slices.DeleteFunc(slices.Clone(j.Findings), func(f verdict.Finding) bool {
		return f.Code.Verdict() != verdict.Failed || f.Code == verdict.OperationRejected
	})
}

// Search judges the records that a search has kept, and returns what they and its trials say of the candidate.
func Search(s evidence.Search) (_ evidence.Search, findings verdict.Findings) {
	if s.Unharmed != nil {
		unharmed := *s.Unharmed
		unharmed.Judgement, s.Unharmed = Scenario(unharmed), &unharmed
		why := unharmed.Judgement.Findings.Decisive()
		return s, verdict.Findings{verdict.Found(verdict.UnhealthyBeforeFault, "nothing was searched, because the operation does not pass unharmed: %s", why.Error())}
	}
	s.Findings = slices.Clone(s.Findings)
	for i, f := range s.Findings {
		j := Scenario(f.Scenario)
		if s.Findings[i].Scenario.Judgement = j; f.Reproduced > 0 && len(violations(j)) > 0 {
			findings = append(findings, violations(j)...)
		} else {
			findings = append(findings, verdict.Found(verdict.NotReproduced, "%s broke in trial %d, and in none of %d repeats", f.Scenario.Rules.Name, f.FirstTrial, f.Repeats))
		}
	}
	var single, decided int
	for _, t := range s.Trials {
		if slices.Contains(t.Codes, verdict.RollbackFailed) {
			findings = append(findings, verdict.Found(verdict.RollbackFailed, "the fault of trial %d may still be in place", t.Number))
		}
		if t.Purpose == evidence.Try && len(t.Faults) == 1 {
			single++
			if t.Result.Verdict() != verdict.Inconclusive {
				decided++
			}
		}
	}
	// Otherwise an application could pass by keeping its trials from a result.
	if len(findings) == 0 && (single == 0 || 2*decided < single) {
		findings = append(findings, verdict.Found(verdict.NothingSearched, "%d points are known, and %d of %d trials with one fault held", s.Coverage.Points.Known, decided, single))
	}
	return s, findings
}

// judgeSearch gives the explore stage the findings of its search.
func judgeSearch(run *evidence.Run) {
	i := slices.IndexFunc(run.Stages, func(s evidence.Stage) bool { return s.Name == evidence.Explore && !s.Skipped })
	if run.Search == nil || i < 0 {
		return
	}
	judged, findings := Search(*run.Search)
	stage := &run.Stages[i]
	findings = slices.DeleteFunc(findings, func(f verdict.Finding) bool { return slices.Contains(stage.Findings, f) })
	run.Search, stage.Findings = &judged, slices.Concat(stage.Findings, findings)
}

// Attempt is the verdict that a run leaves for later runs of its tree. A trial that broke counts even if the run ended before
// that was repeated, since the next search has another seed and could miss it.
func Attempt(run evidence.Run) verdict.Verdict {
	if run.Search != nil && len(run.Search.Findings) > 0 {
		return verdict.Failed
	}
	return run.Outcome.Verdict
}

package judge

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Scenario judges an experiment together with its control.
func Scenario(s evidence.Scenario) evidence.Judgement {
	if s.Experiment == nil {
		return evidence.Judgement{}
	}
	j := withRepeats(s, Experiment(s.Rules, *s.Experiment))
	if len(s.Rules.Violates) == 0 {
		return j
	}
	control := cmp.Or(s.Control, &evidence.Record{})
	broken, findings := Control(s.Rules, *control)
	j.Control, j.Findings = &broken, append(j.Findings, findings...)
	j.Verdict = j.Findings.Verdict()
	return j
}

// Experiment judges the candidate in one experiment.
func Experiment(rules evidence.Rules, record evidence.Record) evidence.Judgement {
	t := NewTrace(rules, record)
	j := t.judge(t.expectationsApply())
	if gap := t.faultOverrun(); gap > 0 && j.Findings.Verdict() == verdict.Failed {
		j = t.judge(false)
		// After an overlong fault, a dependency may also be slow to return, so a missed deadline does not count.
		j.Findings = slices.DeleteFunc(j.Findings, func(f verdict.Finding) bool { return f.Code == verdict.NotConverged })
		j.Findings = append(j.Findings, verdict.Found(verdict.ObservationGap, "the fault outlasted its plan; %s", describeGap(gap)))
	}
	j = t.discountDisturbances(j)
	if len(j.Findings) == 0 {
		j.Findings = t.missingProof()
	}
	worstFirst(rules, j.Findings)
	j.Observed, j.Recovery, j.Verdict = t.seen.last().sampled, t.recovery(), j.Findings.Verdict()
	return j
}

// worstFirst reorders the violations among themselves.
func worstFirst(rules evidence.Rules, findings verdict.Findings) {
	violations := slices.DeleteFunc(slices.Clone(findings), func(f verdict.Finding) bool { return f.Code.Verdict() != verdict.Failed })
	slices.SortStableFunc(violations, func(a, b verdict.Finding) int { return rules.Harm(a) - rules.Harm(b) })
	for i, f := range findings {
		if f.Code.Verdict() == verdict.Failed {
			findings[i], violations = violations[0], violations[1:]
		}
	}
}

// expectationsApply reports whether the candidate must reach its expected end state. That state presumes the planned
// fault and actions, so a different end is not its failure if the harness delivered something else.
func (t Trace) expectationsApply() bool {
	return len(t.harnessFindings()) == 0 && t.actionsCompleted() && (t.rules.IsBaseline() || t.faultsProved()) &&
		len(t.ofEachFault(FaultTrace.restorationUnproved)) == 0
}

// Violated reports whether a violation has been observed that no end state could make up for.
func (t Trace) Violated() bool { return t.judge(false).Findings.Verdict() == verdict.Failed }

// AwaitsLateEffects reports whether the system has settled, and nothing so far makes further watching pointless.
func (t Trace) AwaitsLateEffects(control bool) bool {
	end := t.Converging()
	return t.rules.Quiet() > 0 && end.settled() && end.complete(end.seen.last()) &&
		(control || t.judge(t.expectationsApply()).Findings.Verdict() != verdict.Failed)
}

func (t Trace) judge(expectationsApply bool) evidence.Judgement {
	j := evidence.Judgement{FaultProved: t.faultsProved() && t.everyFault(FaultTrace.rollbackProved) && len(t.harnessFindings()) == 0}
	j.Findings = slices.Concat(t.record.Findings, t.ofEachFault(FaultTrace.activationProblems), t.ofEachFault(FaultTrace.restorationUnproved), t.resets(), t.reopened())
	for i := range t.rules.Steps {
		j.Findings = append(j.Findings, t.Step(i+1)...)
	}
	atRest := t.atRest()
	for _, c := range slices.Concat(t.checks(atRest, expectationsApply), t.standingChecks(atRest && expectationsApply)) {
		j.Checks, j.Findings = append(j.Checks, t.public(c)), append(j.Findings, c.findings()...)
	}
	if expectationsApply {
		j.Findings = append(j.Findings, t.Converging().findings()...)
	}
	for _, f := range t.failedUntouched() {
		if !slices.ContainsFunc(j.Findings, func(known verdict.Finding) bool { return known.Check == f.Check }) {
			j.Findings = append(j.Findings, f)
		}
	}
	for _, late := range t.lateEffects() {
		// Where the new value is wrong in itself, one finding says both.
		if i := slices.IndexFunc(j.Findings, func(f verdict.Finding) bool { return f.Check == late.Check && f.Code == late.Code }); i >= 0 {
			j.Findings[i].Detail = late.Detail
		} else {
			j.Findings = append(j.Findings, late)
		}
	}
	return j
}

var incomplete = verdict.Found(verdict.HarnessError, "the record lacks some of its observations")

// missingProof is the last guard against a false pass: having no findings passes only if the record is complete.
func (t Trace) missingProof() verdict.Findings {
	converges := t.phase(evidence.Converging)
	switch {
	case !t.rules.IsBaseline() && !t.faultsProved():
		return verdict.Findings{verdict.Found(verdict.FaultNotActivated, "the record holds no proof of the fault")}
	case !t.rules.IsBaseline() && (!t.everyFault(FaultTrace.rollbackProved) || converges > 0 && converges < t.phase(evidence.Restored)):
		return verdict.Findings{verdict.Found(verdict.RollbackFailed, "the record holds no proof of restoration")}
	case t.undecided() || !t.actionsCompleted() || !t.Converging().settled() || t.QuietLeft() > 0:
		return verdict.Findings{verdict.Found(verdict.HarnessError, "the record stops before the experiment's end")}
	case !t.record.Whole():
		return verdict.Findings{incomplete}
	case len(t.checks(true, true)) == 0 || t.rules.Converge.Observations < 2:
		return verdict.Findings{verdict.Found(verdict.NothingChecked, "the rules check nothing")}
	}
	return slices.Concat(t.ofEachFault(FaultTrace.tooShort), t.ofEachFault(FaultTrace.metOnlyRoutine), t.ofEachFault(FaultTrace.hitBystander), t.unhealthyAtEnd())
}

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

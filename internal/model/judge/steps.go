package judge

import (
	"fmt"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// during is what was seen in a step, counted from 1, and whether its time has run out.
func (t Trace) during(step int) (w window, timeUp bool) {
	begun, from := t.record.Find(evidence.StepBegun, step)
	_, to := t.record.Find(evidence.StepEnded, step)
	w = t.phases(from, to)
	return w, len(w.whole()) > 0 && (w.last().To-begun.At).Std() >= t.rules.Steps[step-1].Time.Std()
}

// Decided reports whether a wait or keep step has succeeded or failed.
func (t Trace) Decided(step int) bool {
	rule, ending := t.rules.Steps[step-1], yes
	if rule.Kind == scenarios.StepKeep {
		ending = no
	}
	w, timeUp := t.during(step)
	return timeUp || w.ever(rule.Condition, ending)
}

// Step returns the findings of a wait or keep step, once it is decided.
func (t Trace) Step(step int) verdict.Findings {
	rule := t.rules.Steps[step-1]
	w, _ := t.during(step)
	name := fmt.Sprintf("step %d (%s)", step, rule.Kind)
	switch {
	case rule.Condition == "" || !t.Decided(step):
		return nil
	case rule.Kind == scenarios.StepKeep:
		return t.kept(name, rule.Condition, w).findings()
	}
	// Something first seen after a gap, and after the time was up, may or may not have come in time.
	begun, _ := t.record.Find(evidence.StepBegun, step)
	if met, found := w.first(rule.Condition, yes); found && (met.Gap == 0 || (met.From-begun.At).Std() <= rule.Time.Std()) {
		return nil
	}
	c := check{name: name, want: rule.Condition, got: inputs(rule.Condition, w.last().fields), detail: "waited " + rule.Time.String()}
	if misuse := w.last().ask(question{condition: rule.Condition}).misuse; misuse != "" {
		c.detail = string(misuse)
	}
	switch proved := t.reached(evidence.Activated) && t.phase(evidence.Activated) < w[0].Phase; {
	case w.gap() > 0 || t.faultOverrun() > 0:
		c.code, c.detail = verdict.ObservationGap, describeGap(max(w.gap(), t.faultOverrun()))
	case !proved || len(t.ofEachFault(FaultTrace.activationProblems)) > 0 || len(t.harnessFindings()) > 0:
		c.code = verdict.WaitExpired
	case w.last().holds(rule.Condition) == unknown:
		c.code = verdict.FieldUnknown
	default:
		c.code = verdict.ContractViolated
	}
	return c.findings()
}

// kept checks a keep step. It does not blame the candidate if the fault's lease expired during an observation gap.
func (t Trace) kept(name, condition string, w window) check {
	c := t.throughout(name, condition, w)
	broken, found := w.first(condition, no)
	if found && t.record.Findings.Has(verdict.FaultLapsed) && t.phases(t.phase(evidence.Injecting), broken.Phase+1).gap() > 0 {
		c.code = verdict.FaultLapsed
	}
	return c
}

// actionsCompleted reports whether every start and do step ended. The expectations presume that they did.
func (t Trace) actionsCompleted() bool {
	for i, step := range t.rules.Steps {
		acts := step.Kind == scenarios.StepStart || step.Kind == scenarios.StepDo
		if _, ended := t.record.Find(evidence.StepEnded, i+1); acts && ended == 0 {
			return false
		}
	}
	return true
}

// undecided reports whether some wait or keep step neither succeeded nor failed.
func (t Trace) undecided() bool {
	for i, step := range t.rules.Steps {
		if step.Condition != "" && !t.Decided(i+1) {
			return true
		}
	}
	return false
}

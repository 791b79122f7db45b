package judge

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// ControlFailsWithoutFault lists what a control got wrong before any fault. Such a build would fail anyway, so it cannot
// show that the scenario detects the fault's damage.
func (t Trace) ControlFailsWithoutFault() verdict.Findings {
	unharmed := t.Unharmed()
	if !unharmed.settled() {
		return verdict.Findings{verdict.Found(verdict.ControlDidNotFail, "the control did not finish the operation even with no fault")}
	}
	var findings verdict.Findings
	for _, name := range t.rules.Violates {
		c, _ := t.named(name, unharmed.seen, true)
		if want, ok := t.rules.Steady[name]; ok {
			c, _ = t.expect(name, want, unharmed.seen, true)
		}
		if early, wrong := t.violatedIn(name, t.between(evidence.Begun, evidence.Injecting), false); wrong {
			c = early
		}
		// A check that reads `before` has no answer until there is an injection.
		if c.wrong() || c.code != "" && !slices.ContainsFunc(t.readBy(name), isBefore) {
			c.code, c.detail = verdict.ControlDidNotFail, "in the control, with no fault"
			findings = append(findings, c.findings()...)
		}
	}
	return findings
}

// UnharmedOperations lists the operations that a control first runs with no fault: the scenario's own, and those that
// the checks under violates read.
func UnharmedOperations(rules evidence.Rules) []string {
	var read []string
	for _, name := range rules.Violates {
		read = append(read, Trace{rules: rules}.readBy(name)...)
	}
	return slices.DeleteFunc(names(rules.Terminal), func(alias string) bool {
		return alias != "" && !slices.ContainsFunc(read, func(path string) bool { return strings.HasPrefix(path, alias+".") })
	})
}

// readBy lists the field paths that one entry of a control's violates reads.
func (t Trace) readBy(name string) []string {
	invariant := t.rules.Invariants[name]
	return slices.Concat([]string{name}, reads(t.rules.Always[name]), question{alias: invariant.Alias}.qualify(reads(invariant.Condition)))
}

// named checks a field, an always check or an invariant by its name, and reports whether that is decided.
func (t Trace) named(name string, w window, final bool) (check, bool) {
	if t.rules.Always[name] != "" {
		return t.always(name, w), true
	} else if _, isInvariant := t.rules.Invariants[name]; isInvariant {
		return t.invariant(name, w.last()), final
	}
	return t.expect(name, t.rules.Expect[name], w, final)
}

// violatedIn reports whether a field or named check was violated in a window. In a control, a reset of a counter that
// the check reads counts as a violation.
func (t Trace) violatedIn(name string, w window, final bool) (check, bool) {
	c, answered := t.named(name, w, final)
	if slices.ContainsFunc(w.newest().resetCounters, func(counter string) bool { return field.Touches(counter, t.readBy(name)...) }) && !c.wrong() {
		c.code, c.got, answered = verdict.ContractViolated, "a counter that fell", true
	}
	return c, answered && c.wrong()
}

// violated checks every entry of the control's violates, and lists those that failed under a proved fault.
func (t Trace) violated() evidence.ControlJudgement {
	final := t.actionsCompleted() && t.Converging().final()
	counts := t.faultsProved() && len(t.ControlFailsWithoutFault()) == 0
	j := evidence.ControlJudgement{Violated: []string{}}
	for _, name := range t.rules.Violates {
		c, wrong := t.violatedIn(name, t.since(evidence.Injecting), final)
		if wrong && counts {
			j.Violated = append(j.Violated, name)
		} else if c.wrong() {
			c.code = verdict.ControlDidNotFail
		}
		j.Checks = append(j.Checks, t.public(c))
	}
	return j
}

// ControlViolatedAll reports whether a control has failed every check that it names, so that it may stop early.
func (t Trace) ControlViolatedAll() bool {
	return len(t.rules.Violates) > 0 && t.faultsProved() && len(t.violated().Violated) == len(t.rules.Violates)
}

// Control judges a control's record. It has no findings if the weak build broke as it should, and none that it
// has blames the candidate.
func Control(rules evidence.Rules, record evidence.Record) (evidence.ControlJudgement, verdict.Findings) {
	t := NewTrace(rules, record)
	j, findings := t.violated(), slices.Concat(t.harnessFindings(), t.ofEachFault(FaultTrace.activationProblems))
	// After a disturbance, the harness and not the fault may be what broke the weak build.
	if disturbances := t.disturbances(); len(disturbances) > 0 && len(findings) == 0 {
		findings = verdict.Findings{disturbances[0].finding}
	} else if !t.record.Whole() {
		findings = append(findings, incomplete)
	}
	if len(findings) == 0 && t.ControlViolatedAll() {
		return j, nil
	}
	for i := range findings {
		findings[i].Check = strings.TrimSpace("control " + findings[i].Check)
	}
	switch {
	case findings.Has(verdict.Cancelled) || t.ControlViolatedAll():
	case t.reached(evidence.Unharmed) && t.Unharmed().Over() && len(t.ControlFailsWithoutFault()) > 0:
		findings = append(findings, t.ControlFailsWithoutFault()...)
	case !t.faultsProved():
		findings = append(findings, verdict.Found(verdict.ControlDidNotFail, "the control's fault was never proved"))
	default:
		for _, c := range j.Checks {
			if !slices.Contains(j.Violated, c.Name) {
				findings = append(findings, verdict.Finding{Code: verdict.ControlDidNotFail, Check: c.Name, Want: "anything but " + c.Want, Got: c.Got, Detail: "in the control"})
			}
		}
	}
	return j, findings
}

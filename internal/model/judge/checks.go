package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A check compares one want with one got. Its code is empty if it is met.
type check struct {
	name, want, got string
	code            verdict.Code
	detail          string
	// since is when it was first seen wrong, or 0 if that was at the end.
	since evidence.Millis
}

func (c check) wrong() bool { return c.code == verdict.ContractViolated }

func (c check) findings() verdict.Findings {
	if c.code == "" {
		return nil
	}
	return verdict.Findings{{Code: c.code, Check: c.name, Want: c.want, Got: c.got, Detail: c.detail}}
}

func (t Trace) public(c check) evidence.Check {
	return evidence.Check{Name: c.name, Want: c.want, Got: c.got, Verdict: c.findings().Verdict(), By: t.informant(c.name), Since: c.since}
}

func (t Trace) informant(name string) evidence.Informant {
	paths := t.readBy(name)
	if len(paths) > 1 {
		paths = paths[1:] // the first is the check's own name
	}
	told := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		path = strings.TrimPrefix(path, field.Before+".")
		return path == standingChecks || field.IsHarness(path) || field.Touches(path, t.rules.Measured...)
	})
	switch len(told) {
	case 0:
		return evidence.ByHarness
	case len(paths):
		return evidence.ByApplication
	}
	return evidence.ByBoth
}

// expect checks a field at the end of a window, and reports whether the check is decided. Unless the window is final,
// only a counter that is already too high decides it.
func (t Trace) expect(name string, want field.Expectation, w window, final bool) (check, bool) {
	c := check{name: name, want: want.String(), got: "unknown", code: verdict.FieldUnknown}
	if t.cumulative(name) {
		for _, s := range slices.Backward(w) {
			if got, known := s.fields[name]; known && want.Exceeded(got) {
				first := slices.IndexFunc(w, func(s snapshot) bool { value, known := s.fields[name]; return known && want.Exceeded(value) })
				c.got, c.code, c.since = abbreviate(got), verdict.ContractViolated, w[first].From
				return c, true
			}
		}
	}
	got, known := w.last().fields[name]
	if !known {
		return c, final
	}
	c.got = abbreviate(got)
	if err := want.Mismatch(got); err != nil {
		c.detail = err.Error()
	} else if want.Holds(got) {
		c.code = ""
	} else {
		c.code = verdict.ContractViolated
	}
	return c, final
}

// invariant checks a named condition on a system at rest.
func (t Trace) invariant(name string, rest snapshot) check {
	rule := t.rules.Invariants[name]
	a := rest.ask(question{rule.Alias, rule.Condition})
	c := check{name: name, want: rule.Condition, got: "held", detail: string(a.misuse)}
	if a.truth != yes {
		c.got, c.code = inputs(rule.Condition, view(rule.Alias, rest.fields)), verdict.FieldUnknown
	}
	if a.truth == no {
		c.code = verdict.ContractViolated
	}
	return c
}

// checks returns every check of the contract that is decided. Until the system is at rest and the expectations apply,
// only a violation is decided.
func (t Trace) checks(atRest, expectationsApply bool) []check {
	var checks []check
	w, final := t.since(evidence.Begun), atRest && expectationsApply
	for _, name := range names(t.rules.Expect) {
		if c, answered := t.expect(name, t.rules.Expect[name], w, final); answered {
			checks = append(checks, c)
		}
	}
	for _, name := range names(t.rules.Always) {
		if c := t.always(name, w); final || c.wrong() {
			checks = append(checks, c)
		}
	}
	// Invariants must hold after any fault, so they apply even if the fault did not go as planned.
	if atRest && (expectationsApply || t.Converging().settled()) {
		for _, name := range names(t.rules.Invariants) {
			checks = append(checks, t.invariant(name, w.last()))
		}
	}
	return checks
}

// throughout checks a condition at every observation of a window.
func (t Trace) throughout(name, condition string, w window) check {
	c := check{name: name, want: condition, got: "held"}
	if s, found := w.first(condition, no); found {
		c.code, c.got, c.since = verdict.ContractViolated, inputs(condition, s.fields), s.From
	} else if s, found := w.first(condition, unknown); found || len(w.whole()) == 0 {
		c.code, c.got, c.detail = verdict.FieldUnknown, inputs(condition, s.fields), string(s.ask(question{condition: condition}).misuse)
	} else if blind := t.unobservedInterval(condition, w); blind != "" {
		c.code, c.got, c.detail = verdict.ObservationGap, "unseen", blind
	}
	return c
}

// unobservedInterval describes a time in which the condition could have been false without being observed, if there was
// one. Counters are exempt, because their later values show what happened meanwhile.
func (t Trace) unobservedInterval(condition string, w window) string {
	survivesGap := func(path string) bool { return t.cumulative(path) || isBefore(path) }
	if w.gap() > 0 && len(slices.DeleteFunc(slices.Clone(reads(condition)), survivesGap)) > 0 {
		return describeGap(w.gap())
	}
	// With has(), the contract already accepts that a field goes unseen.
	gauges := slices.DeleteFunc(needs(condition), survivesGap)
	for _, delay := range t.record.Delays {
		if w[0].Phase <= delay.Phase && delay.Phase <= w.newest().Phase && field.Touches(delay.Field, gauges...) {
			return fmt.Sprintf("%s went unread for %v, because its probe was slow; a longer converge.interval accepts that", delay.Field, delay.Gap.Std())
		}
	}
	return ""
}

func describeGap(gap evidence.Millis) string {
	return fmt.Sprintf("the harness could not look for %v: its worker was away, or the machine was starved", gap.Std())
}

// always checks a named condition, leaving out the early observations in which its fields cannot exist yet.
func (t Trace) always(name string, w window) check {
	condition, all := t.rules.Always[name], w
	early := func(s snapshot) bool { return s.holds(condition) == unknown && t.tooEarly(condition, s) }
	for len(w) > 0 && (early(w[0]) || w[0].Partial && w[0].holds(condition) == unknown) {
		w = w[1:]
	}
	// A condition that uses has() can be known, then unknown, then known again while its fields appear.
	if !t.version1() {
		w = slices.DeleteFunc(slices.Clone(w), early)
	}
	// If that dropped every observation under the fault, the check would pass untested, so keep them all.
	restoring := t.phase(evidence.Restoring)
	gateHeld := slices.ContainsFunc(t.faults(), func(f FaultTrace) bool { return f.outcome.GateHeld })
	if restoring > 0 && !gateHeld && len(w) > 0 && w[0].Phase >= restoring && !t.awaitsStep(condition, t.between(evidence.Begun, evidence.Restoring).last()) {
		w = all
	}
	return t.throughout(name, condition, w)
}

// tooEarly reports whether the condition's fields cannot exist yet, because the start probes are unanswered or a later
// step produces them.
func (t Trace) tooEarly(condition string, s snapshot) bool {
	injected := t.reached(evidence.Injecting) && s.Phase >= t.phase(evidence.Injecting)
	return !answered("", s) || !injected && slices.ContainsFunc(reads(condition), isBefore) || t.awaitsStep(condition, s)
}

// awaitsStep reports whether a condition reads an action's field or a further operation that is still to come.
func (t Trace) awaitsStep(condition string, s snapshot) bool {
	return !t.version1() && slices.ContainsFunc(missing(s.fields, reads(condition)), func(path string) bool {
		alias, _, _ := strings.Cut(path, ".")
		_, further := t.rules.Terminal[alias]
		return field.Touches(path, t.rules.Later...) || further && !answered(alias, s)
	})
}

package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// throughout checks a condition at every observation of a window.
func (t Trace) throughout(name, condition string, w window) check {
	c := check{name: name, want: condition, got: "held"}
	if s, found := w.first(condition, no); found {
		c.code, c.got = verdict.ContractViolated, inputs(condition, s.fields)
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
	if restoring > 0 && !t.record.GateHeld && len(w) > 0 && w[0].Phase >= restoring && !t.awaitsStep(condition, t.between(evidence.Begun, evidence.Restoring).last()) {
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

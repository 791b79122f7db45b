package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A check compares one want with one got. Its code is empty if it is met.
type check struct {
	name, want, got string
	code            verdict.Code
	detail          string
}

func (c check) wrong() bool { return c.code == verdict.ContractViolated }

func (c check) findings() verdict.Findings {
	if c.code == "" {
		return nil
	}
	return verdict.Findings{{Code: c.code, Check: c.name, Want: c.want, Got: c.got, Detail: c.detail}}
}

func (c check) public() evidence.Check {
	return evidence.Check{Name: c.name, Want: c.want, Got: c.got, Verdict: c.findings().Verdict()}
}

// expect checks a field at the end of a window, and reports whether the check is decided. Unless the window is final,
// only a counter that is already too high decides it.
func (t Trace) expect(name string, want field.Expectation, w window, final bool) (check, bool) {
	c := check{name: name, want: want.String(), got: "unknown", code: verdict.FieldUnknown}
	if t.cumulative(name) {
		for _, s := range slices.Backward(w) {
			if got, known := s.fields[name]; known && want.Exceeded(got) {
				c.got, c.code = abbreviate(got), verdict.ContractViolated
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

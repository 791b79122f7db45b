package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Settling is a period in which the system must come to rest: the end of an experiment, or a control's first pass with
// no fault.
type Settling struct {
	trace Trace
	seen  window
	since evidence.Millis
	// needs are the fields, and invariants the conditions, that must be known at the end.
	needs      []string
	invariants []question
}

// Converging is the end of the experiment, up to its quiet period.
func (t Trace) Converging() Settling {
	end, needed := evidence.Ended, names(t.rules.Expect)
	if t.reached(evidence.Settled) {
		end = evidence.Settled
	}
	s := t.settling(evidence.Converging, end, slices.Concat(needed, names(t.standing())))
	s.invariants = invariants(t.rules)
	return s
}

// Unharmed is a control's first pass, which has no fault.
func (t Trace) Unharmed() Settling {
	return t.settling(evidence.Unharmed, evidence.Begun, slices.DeleteFunc(slices.Clone(t.rules.Violates), func(name string) bool {
		_, isInvariant := t.rules.Invariants[name]
		return isInvariant || t.rules.Always[name] != ""
	}))
}

func (t Trace) settling(from, to evidence.Event, needs []string) Settling {
	mark, _ := t.record.Find(from, 0)
	return Settling{trace: t, seen: t.between(from, to), since: mark.At, needs: needs}
}

// Missing is how many more identical terminal observations are needed.
func (s Settling) Missing() int {
	last := s.seen.newest()
	if last.Partial || s.trace.terminal(last) != yes {
		return s.trace.rules.Converge.Observations
	}
	return max(0, s.trace.rules.Converge.Observations-last.Samples)
}

// Over reports whether there is nothing more to wait for.
func (s Settling) Over() bool { return s.Missing() == 0 && s.complete(s.seen.last()) || s.late() }

// complete is false while a field that is unknown may yet be seen, or a pod may yet turn ready.
func (s Settling) complete(last snapshot) bool {
	return len(missing(last.sampled, s.needs)) == 0 && !s.trace.unready(last) &&
		!slices.ContainsFunc(s.invariants, func(q question) bool { return last.ask(q) == answer{} })
}

func (s Settling) late() bool {
	return (s.seen.last().To - s.since).Std() > s.trace.rules.Converge.Deadline.Std()
}

// settled reports whether enough identical terminal observations came before the deadline.
func (s Settling) settled() bool {
	last := s.seen.last()
	if s.Missing() > 0 {
		return false
	}
	// Samples are evenly spaced, so the one that completed the streak can be dated.
	completed := last.From + (last.To-last.From)*evidence.Millis(s.trace.rules.Converge.Observations-1)/evidence.Millis(max(1, last.Samples-1))
	return (completed - s.since).Std() <= s.trace.rules.Converge.Deadline.Std()
}

// final reports whether the last observation is the end state, because the system settled or was observed until the
// deadline.
func (s Settling) final() bool { return s.settled() || s.findings().Has(verdict.NotConverged) }

// findings explain a deadline that was missed.
func (s Settling) findings() verdict.Findings {
	if s.settled() || !s.late() {
		return nil
	}
	converge, last := s.trace.rules.Converge, s.seen.last()
	c := check{
		name: "converge", code: verdict.NotConverged, got: "fields that kept changing",
		want: fmt.Sprintf("%d identical terminal observations within %v", converge.Observations, converge.Deadline),
	}
	for _, alias := range s.trace.started(last) {
		if condition := s.trace.rules.Terminal[alias]; !answered(alias, last) {
			c.got = "start probes that were still running"
		} else if s.trace.ended(alias, last) != yes {
			c.got, c.detail = inputs(condition, view(alias, last.fields)), string(last.ask(question{alias, condition}).misuse)
		}
	}
	if s.seen.gap() > 0 {
		c.code, c.detail = verdict.ObservationGap, describeGap(s.seen.gap())
	} else if s.trace.terminal(last) == unknown {
		c.code = verdict.FieldUnknown
	}
	return c.findings()
}

// QuietLeft is how much longer the settled system must be watched. It is negative once that is overdue.
func (t Trace) QuietLeft() time.Duration {
	return t.rules.Quiet() - max(0, t.since(evidence.Settled).last().To-t.at(evidence.Settled)).Std()
}

// QuietOver reports whether the quiet period has ended. If a probe fails or a pod is unready at that moment, the period
// is extended by up to the convergence deadline.
func (t Trace) QuietOver() bool {
	left := t.QuietLeft()
	return left <= 0 && t.Converging().complete(t.since(evidence.Settled).last()) || -left >= t.rules.Converge.Deadline.Std()
}

// atRest reports whether the last observation is the end state, with the quiet period taken into account.
func (t Trace) atRest() bool {
	return t.Converging().final() && (!t.reached(evidence.Settled) || t.QuietOver() || t.reached(evidence.Ended))
}

// lateEffects finds the fields that changed after the system had settled. Readiness may flicker on a busy
// machine, so it counts only at the end.
func (t Trace) lateEffects() (findings verdict.Findings) {
	if t.rules.OnlyInvariants {
		return nil
	}
	settled, changed := t.Converging().seen.last().sampled.With("", nil), map[string]bool{}
	for _, s := range t.since(evidence.Settled) {
		for _, name := range names(s.sampled) {
			was, known := settled[name]
			if !known {
				settled[name] = s.sampled[name]
			} else if !changed[name] && !field.IsReadiness(name) && !was.Equal(s.sampled[name]) {
				changed[name] = true
				findings = append(findings, verdict.Finding{
					Code: verdict.ContractViolated, Check: name, Want: abbreviate(was), Got: abbreviate(s.sampled[name]),
					Detail: fmt.Sprintf("it changed %v after the system had settled", (s.From - t.at(evidence.Settled)).Std()),
				})
			}
		}
	}
	return findings
}

package judge

import (
	"maps"
	"slices"
	"sync"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// A Trace joins an experiment's record with its rules. The record may be unfinished, so a running experiment uses a
// Trace to decide whether to go on.
type Trace struct {
	rules  evidence.Rules
	record evidence.Record
	seen   window
	// focus is the ID of the fault whose marks count. Where it is nil, all the faults are taken for one.
	focus *string
}

// NewTrace replays a record.
func NewTrace(rules evidence.Rules, record evidence.Record) Trace {
	t := Trace{rules: rules, record: record}
	if t.version1() {
		t.rules.Expect, t.rules.Steady = asVersion1(rules.Expect), asVersion1(rules.Steady)
	}
	for _, o := range record.Observations {
		t.seen = append(t.seen, t.replay(o))
	}
	return t
}

// replay applies the next observation to the newest snapshot.
func (t Trace) replay(o evidence.Observation) snapshot {
	previous := t.seen.newest()
	s := snapshot{Observation: o, version1: t.version1(), answers: new(sync.Map)}
	s.state, s.sampled = previous.state.Apply(o)
	s.fields = maps.Clone(s.sampled)
	// The counters start again from zero after a control's unharmed pass.
	if begun := t.phase(evidence.Begun); previous.Phase >= begun || o.Phase < begun {
		s.counters, s.resetCounters = previous.counters, previous.resetCounters
	}
	if !t.version1() {
		s.dropResetCounters(t.rules.Counters)
	}
	// Before is always before the latest injection.
	for i, mark := range slices.Backward(t.record.Marks[:max(0, min(o.Phase, len(t.record.Marks)))]) {
		if mark.Event == evidence.Injecting {
			s.fields = s.fields.With(field.Before, t.phases(t.phase(evidence.Begun), i+1).last().present())
			break
		}
	}
	return s
}

// version1 reports whether the record was made under version 1 of the rules, by which it must still be judged.
func (t Trace) version1() bool { return t.rules.Version < 2 }

func asVersion1(expectations map[string]field.Expectation) map[string]field.Expectation {
	old := map[string]field.Expectation{}
	for name, want := range expectations {
		old[name] = want.Version1()
	}
	return old
}

// Latest is the newest whole observation's fields.
func (t Trace) Latest() field.Set { return t.seen.last().fields }

func (t Trace) find(event evidence.Event) (evidence.Mark, int) {
	if t.focus != nil && event.IsOfFault() {
		return t.record.FindOf(event, *t.focus)
	}
	return t.record.Find(event, 0)
}

func (t Trace) phase(event evidence.Event) int {
	_, phase := t.find(event)
	return phase
}

func (t Trace) at(event evidence.Event) evidence.Millis {
	mark, _ := t.find(event)
	return mark.At
}

func (t Trace) reached(event evidence.Event) bool { return t.phase(event) > 0 }

// between is what was seen from one mark until another, or until now if that one has not been made.
func (t Trace) between(from, to evidence.Event) window { return t.phases(t.phase(from), t.phase(to)) }

func (t Trace) since(from evidence.Event) window { return t.between(from, evidence.Ended) }

// before is the observation at the moment of injection.
func (t Trace) before() snapshot { return t.between(evidence.Begun, evidence.Injecting).last() }

func (t Trace) phases(from, to int) window {
	first := slices.IndexFunc(t.seen, func(s snapshot) bool { return s.Phase >= from })
	if from == 0 || first < 0 {
		return nil
	}
	if n := slices.IndexFunc(t.seen[first:], func(s snapshot) bool { return s.Phase >= to }); to > 0 && n >= 0 {
		return t.seen[first : first+n]
	}
	return t.seen[first:]
}

// A window is a run of consecutive snapshots.
type window []snapshot

// last is the newest whole snapshot. A partial one lacks the fields of probes that were still running.
func (w window) last() snapshot {
	for _, s := range slices.Backward(w) {
		if !s.Partial {
			return s
		}
	}
	return snapshot{}
}

func (w window) newest() snapshot {
	if len(w) == 0 {
		return snapshot{}
	}
	return w[len(w)-1]
}

func (w window) whole() window {
	return slices.DeleteFunc(slices.Clone(w), func(s snapshot) bool { return s.Partial })
}

// first finds where a condition first had the given truth. A partial snapshot never counts as unknown.
func (w window) first(condition string, want truth) (snapshot, bool) {
	i := slices.IndexFunc(w, func(s snapshot) bool { return s.holds(condition) == want && (want != unknown || !s.Partial) })
	if i < 0 {
		return snapshot{}, false
	}
	return w[i], true
}

func (w window) ever(condition string, want truth) bool {
	_, found := w.first(condition, want)
	return found
}

// gap is the longest time for which the harness made no observation.
func (w window) gap() (longest evidence.Millis) {
	for _, s := range w {
		longest = max(longest, s.Gap)
	}
	return longest
}

package judge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// A record keeps every change until it has this many observations, or bytes. After that it keeps those that
// a rule can tell from their neighbours, and for the reports one in each fiftieth of the time so far.
const (
	keepAllObservations = 120
	keepAllBytes        = 256 << 10
	timelineSteps       = 50
	timelineBytes       = evidence.MaxRecordBytes / 4
	// aftermath is how many observations are kept from each that matters, to show what followed it.
	aftermath = 3
)

// A Sample is one look at the system.
type Sample struct {
	Fields  field.Set
	At, Gap evidence.Millis
	Partial bool
}

// A Recorder adds samples to a record, and keeps it small. It is not safe for concurrent use.
type Recorder struct {
	rules evidence.Rules
	seen  window
	bytes int
}

// NewRecorder takes a record up where it ends.
func NewRecorder(rules evidence.Rules, record evidence.Record) *Recorder {
	return &Recorder{rules: rules, seen: NewTrace(rules, record).seen, bytes: size(record.Observations)}
}

// Trace is NewTrace for the record that this recorder writes, without the work of replaying it.
func (r *Recorder) Trace(record evidence.Record) Trace {
	return Trace{rules: r.rules, record: record, seen: slices.Clone(r.seen)}
}

// Observe adds a sample to the record's newest phase. It reports false, and adds nothing, where there is no room.
func (r *Recorder) Observe(record *evidence.Record, sample Sample) bool {
	t := Trace{rules: r.rules, record: *record, seen: r.seen}
	next, newest := t.seeSample(sample), t.seen.newest()
	kept, bytes := len(r.seen), r.bytes
	repeats := kept > 0 && newest.Phase == next.Phase && next.Gap == 0 && !next.Changes()
	switch {
	case repeats && next.Partial:
		return true
	case repeats && !newest.Partial:
		newest.To, newest.Samples = next.To, newest.Samples+1
		next, kept = newest, kept-1
	case r.crowded(next) && t.dull(next):
		t.seen, kept = t.seen[:kept-1], kept-1
		next = t.seeSample(sample)
		next.Skipped = newest.Skipped + newest.Samples
		bytes += size(next.Observation) - size(newest.Observation)
	default:
		bytes += size(next.Observation)
	}
	if bytes > evidence.MaxRecordBytes {
		return false
	}
	// Earlier copies of the record share its observations, and must not see them change.
	r.seen, r.bytes = append(r.seen[:kept], next), bytes
	record.Observations, record.Samples = append(slices.Clone(record.Observations[:kept]), next.Observation), record.Samples+1
	return true
}

func (t Trace) seeSample(sample Sample) sight {
	o := t.seen.newest().state.Diff(sample.Fields, sample.Partial)
	o.Phase, o.From, o.To, o.Gap = len(t.record.Marks), sample.At, sample.At, sample.Gap
	return t.see(o)
}

// crowded reports whether the newest observation must earn its place, now that another follows it.
func (r *Recorder) crowded(next sight) bool {
	n := len(r.seen)
	if n <= aftermath || n < keepAllObservations && r.bytes < keepAllBytes {
		return false
	}
	return r.bytes > timelineBytes || next.From-r.seen[n-2].From < next.From/timelineSteps
}

// dull reports whether the judgement is the same without the newest observation.
func (t Trace) dull(next sight) bool {
	newest := t.seen.newest()
	alike := append(slices.Clone(t.seen[len(t.seen)-aftermath-1:]), next)
	if newest.Partial {
		// Nothing reads a partial observation for its values, or for what follows it.
		alike = t.seen[len(t.seen)-2:]
	}
	like := t.likeness(newest)
	return !t.reached(evidence.Settled) && newest.Gap == 0 && next.Gap == 0 &&
		!slices.ContainsFunc(alike, func(s sight) bool { return t.likeness(s) != like })
}

// likeness is all that the rules make of an observation which is not the last of its phase.
func (t Trace) likeness(s sight) string {
	var text strings.Builder
	fmt.Fprintln(&text, s.Phase, s.Partial, s.fallen)
	for _, q := range questions(t.rules) {
		fmt.Fprintln(&text, s.ask(q))
	}
	for _, name := range names(s.fields) {
		value := s.fields[name]
		_, isNumber := value.Number()
		_, isString := value.Native().(string)
		fmt.Fprintln(&text, name)
		switch {
		case field.IsHarness(name) && (!isNumber || field.IsReadiness(name)), isString && t.endsOn(name):
			fmt.Fprintln(&text, value)
		case field.IsStanding(name):
			fmt.Fprintln(&text, value.Equal(field.Int(0)), value.Equal(field.Int(1)))
		}
		if t.cumulative(name) {
			fmt.Fprintln(&text, t.rules.Expect[name].Exceeded(value), t.rules.Steady[name].Exceeded(value))
		}
	}
	return text.String()
}

func size[T any](part T) int {
	text, _ := json.Marshal(part)
	return len(text)
}

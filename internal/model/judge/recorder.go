package judge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// A record keeps every change until it reaches keepAllObservations or keepAllBytes. After that it keeps only the
// observations that could affect the judgement, and about timelineSteps more for the reports' timeline.
const (
	keepAllObservations = 120
	keepAllBytes        = 256 << 10
	timelineSteps       = 50
	timelineBytes       = evidence.MaxRecordBytes / 4
	// trailingContext is how many observations are kept from each significant change on, to show what followed it.
	trailingContext = 3
)

// A Sample is one reading of the system's fields.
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

// NewRecorder continues a record.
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
	next, newest := t.replaySample(sample), t.seen.newest()
	kept, bytes := len(r.seen), r.bytes
	repeats := kept > 0 && newest.Phase == next.Phase && next.Gap == 0 && !next.Changes()
	switch {
	case repeats && next.Partial:
		return true
	case repeats && !newest.Partial:
		newest.To, newest.Samples = next.To, newest.Samples+1
		next, kept = newest, kept-1
	case r.overBudget(next) && t.newestIsRedundant(next):
		t.seen, kept = t.seen[:kept-1], kept-1
		next = t.replaySample(sample)
		next.Skipped = newest.Skipped + newest.Samples
		bytes += size(next.Observation) - size(newest.Observation)
	default:
		bytes += size(next.Observation)
	}
	if bytes > evidence.MaxRecordBytes {
		return false
	}
	// Left until the first judgement, these would all be worked out at once, and that would be a gap in the observations.
	for _, condition := range r.rules.Always {
		next.holds(condition)
	}
	// Earlier copies of the record share its observations, and must not see them change.
	r.seen, r.bytes = append(r.seen[:kept], next), bytes
	record.Observations, record.Samples = append(slices.Clone(record.Observations[:kept]), next.Observation), record.Samples+1
	return true
}

func (t Trace) replaySample(sample Sample) snapshot {
	o := t.seen.newest().state.Diff(sample.Fields, sample.Partial)
	o.Phase, o.From, o.To, o.Gap = len(t.record.Marks), sample.At, sample.At, sample.Gap
	return t.replay(o)
}

// overBudget reports whether the record is so large that the newest observation is kept only if the judgement needs it.
func (r *Recorder) overBudget(next snapshot) bool {
	n := len(r.seen)
	if n <= trailingContext || n < keepAllObservations && r.bytes < keepAllBytes {
		return false
	}
	return r.bytes > timelineBytes || next.From-r.seen[n-2].From < next.From/timelineSteps
}

// newestIsRedundant reports whether dropping the newest observation would leave the judgement unchanged.
func (t Trace) newestIsRedundant(next snapshot) bool {
	newest := t.seen.newest()
	neighbours := append(slices.Clone(t.seen[len(t.seen)-trailingContext-1:]), next)
	if newest.Partial {
		// A partial observation needs no context, so it is compared only with the one before it.
		neighbours = t.seen[len(t.seen)-2:]
	}
	want := t.fingerprint(newest)
	return !t.reached(evidence.Settled) && newest.Gap == 0 && next.Gap == 0 &&
		!slices.ContainsFunc(neighbours, func(s snapshot) bool { return t.fingerprint(s) != want })
}

// fingerprint encodes everything that the rules can tell about an observation, unless it is the last of its phase. Two
// with the same fingerprint are judged alike.
func (t Trace) fingerprint(s snapshot) string {
	var text strings.Builder
	fmt.Fprintln(&text, s.Phase, s.Partial, s.resetCounters)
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

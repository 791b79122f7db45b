package evidence

import (
	"maps"
	"slices"

	"github.com/shakedown/shakedown/internal/model/field"
)

// MaxRecordBytes bounds one experiment's observations, in bytes.
const MaxRecordBytes = 4 << 20

// An Observation stands for one or more identical samples in a row, and holds only what changed since
// the observation before it.
type Observation struct {
	// Phase is how many marks had been made when it was recorded.
	Phase int `json:"phase,omitempty"`
	// From and To are when its first and last samples began.
	From    Millis `json:"from_ms"`
	To      Millis `json:"to_ms"`
	Samples int    `json:"samples"`
	// Skipped counts the samples before it that were left out, because no rule could tell them from their neighbours.
	Skipped int `json:"skipped,omitempty"`
	// Gap is how long the harness was not looking before this observation, where that was too long.
	Gap Millis `json:"gap_ms,omitempty"`
	// Changed holds new values, and Edited makes long lists from their last values.
	Changed field.Set           `json:"changed,omitempty"`
	Edited  map[string][]Splice `json:"edited,omitempty"`
	// Unknown names the fields that stopped being known.
	Unknown []string `json:"unknown,omitempty"`
	// Partial marks a sample that did not wait for every probe. The fields that it lacks are Pending, not unknown.
	Partial bool     `json:"partial,omitempty"`
	Pending []string `json:"pending,omitempty"`
}

// Changes reports whether any field differs from the observation before.
func (o Observation) Changes() bool { return len(o.Changed)+len(o.Edited)+len(o.Unknown) > 0 }

// A State is what a series of observations has shown. The zero State is that before the first.
type State struct {
	// Known holds the fields that are known now, and Last the last value of every field that ever was.
	Known, Last field.Set
}

// Diff says how a sample differs from the state.
func (s State) Diff(sample field.Set, partial bool) Observation {
	o := Observation{Samples: 1, Partial: partial, Changed: field.Set{}, Edited: map[string][]Splice{}}
	for name, value := range sample {
		if old, known := s.Known[name]; known && old.Equal(value) {
			continue
		}
		if splices := edit(s.Last[name], value); splices != nil {
			o.Edited[name] = splices
		} else {
			o.Changed[name] = value
		}
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Known)), func(name string) bool { _, known := sample[name]; return known })
	if partial {
		o.Pending = missing
	} else {
		o.Unknown = missing
	}
	return o
}

// Apply gives the state after an observation, and the fields of its sample.
func (s State) Apply(o Observation) (State, field.Set) {
	changed := o.Changed.With("", nil)
	for name, splices := range o.Edited {
		changed[name] = splice(s.Last[name], splices)
	}
	next := State{Known: s.Known.With("", changed), Last: s.Last.With("", changed)}
	for _, name := range o.Unknown {
		delete(next.Known, name)
	}
	sample := maps.Clone(next.Known)
	for _, name := range o.Pending {
		delete(sample, name)
	}
	return next, sample
}

// A Snapshot is an observation with all of its fields.
type Snapshot struct {
	Observation
	Fields field.Set
}

// Snapshots replays the changes. A pending field keeps its last value.
func (e Record) Snapshots() []Snapshot {
	snapshots := make([]Snapshot, len(e.Observations))
	var state State
	for i, o := range e.Observations {
		state, _ = state.Apply(o)
		snapshots[i] = Snapshot{Observation: o, Fields: state.Known}
	}
	return snapshots
}

// Whole reports whether the record still holds every observation that was made.
func (e Record) Whole() bool {
	held := 0
	for _, o := range e.Observations {
		held += o.Samples + o.Skipped
	}
	return held >= e.Samples
}

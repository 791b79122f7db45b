package evidence

import (
	"maps"
	"slices"

	"github.com/shakedown/shakedown/internal/model/field"
)

// MaxRecordBytes limits the size of one record's observations.
const MaxRecordBytes = 4 << 20

// An Observation represents consecutive identical samples, and holds only what changed since the previous one.
type Observation struct {
	// Phase is how many marks had been made when it was recorded.
	Phase int `json:"phase,omitempty"`
	// From and To are when its first and last samples began.
	From    Millis `json:"from_ms"`
	To      Millis `json:"to_ms"`
	Samples int    `json:"samples"`
	// Skipped counts the samples before it that were dropped because they could not affect any check.
	Skipped int `json:"skipped,omitempty"`
	// Gap is how long the harness took no sample before this observation. Only excessive gaps are recorded.
	Gap Millis `json:"gap_ms,omitempty"`
	// Changed holds new values. Edited holds long lists, as differences from their previous values.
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

// A State is the result of applying a series of observations, starting from the zero State.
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
func (r Record) Snapshots() []Snapshot {
	snapshots := make([]Snapshot, len(r.Observations))
	var state State
	for i, o := range r.Observations {
		state, _ = state.Apply(o)
		snapshots[i] = Snapshot{Observation: o, Fields: state.Known}
	}
	return snapshots
}

// Whole reports whether the observations account for every sample that was taken.
func (r Record) Whole() bool {
	held := 0
	for _, o := range r.Observations {
		held += o.Samples + o.Skipped
	}
	return held >= r.Samples
}

// longList is the length from which a list is stored as splices. A shorter one is easier to read whole.
const longList = 32

// A Splice is one part of a list: Copy items of its previous value, starting at index From, followed by the items in Add.
type Splice struct {
	From int           `json:"from,omitempty"`
	Copy int           `json:"copy,omitempty"`
	Add  []field.Value `json:"add,omitempty"`
}

// edit returns the splices that turn one long list into another, or nil if the new value is better stored whole.
func edit(old, now field.Value) []Splice {
	from, _ := old.Items()
	to, _ := now.Items()
	if len(from) < longList || len(to) < longList {
		return nil
	}
	places := make(map[string]int, len(from))
	for i := len(from) - 1; i >= 0; i-- {
		places[from[i].Text()] = i
	}
	splices := []Splice{{}}
	for _, item := range to {
		last := &splices[len(splices)-1]
		next := last.From + last.Copy
		if len(last.Add) == 0 && next < len(from) && from[next].Equal(item) {
			last.Copy++
		} else if place, found := places[item.Text()]; found && from[place].Equal(item) {
			splices = append(splices, Splice{From: place, Copy: 1})
		} else {
			last.Add = append(last.Add, item)
		}
	}
	if len(splices) > len(to)/2 {
		return nil
	}
	return splices
}

// splice applies the result of edit. Anyone can write a fixture, so the length of the result is limited.
func splice(old field.Value, splices []Splice) field.Value {
	from, _ := old.Items()
	var items []field.Value
	for _, s := range splices {
		first := min(max(s.From, 0), len(from))
		count := max(0, min(s.Copy, len(from)-first, MaxRecordBytes/8-len(items)))
		items = append(append(items, from[first:first+count]...), s.Add...)
	}
	return field.ListOf(items)
}

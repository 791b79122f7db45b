package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

const (
	unknown   = "unknown"
	mostItems = 20
)

// A moment is a mark, or the fields that changed at one observation.
type moment struct {
	// At counts from the start of the scenario's steps.
	At evidence.Millis
	// Phase is how many marks had been made, this moment's included.
	Phase int
	Mark  evidence.Event
	// Fault is the ID in the mark.
	Fault   string
	Event   string
	Changes []change
}

// A change has no From at the first observation.
type change struct{ Field, From, To string }

func (m moment) When() string { return fmt.Sprintf("%.2f s", m.At.Std().Seconds()) }

func (c change) String() string {
	if c.From == "" {
		return c.Field + " = " + c.To
	}
	return c.Field + ": " + c.From + " → " + c.To
}

// timeline lists the marks and changes from the start of the steps, which leaves out a control's pass without the fault.
func timeline(rules evidence.Rules, e evidence.Record) []moment {
	origin, snapshots := sinceBegun(e)
	_, first := e.Find(evidence.Begun, 0)
	var moments []moment
	for i, mark := range e.Marks {
		if event := rules.Describe(mark); event != "" && mark.Event != evidence.Injecting && i+1 >= first {
			moments = append(moments, moment{At: mark.At - origin, Phase: i + 1, Mark: mark.Event, Fault: mark.Fault, Event: event})
		}
	}
	var before field.Set
	for _, s := range snapshots {
		if s.Gap > 0 {
			moments = append(moments, moment{At: s.From - origin, Phase: s.Phase, Event: "not observed for " + span(s.Gap.Std())})
		}
		if changed := changes(before, s.Fields); len(changed) > 0 {
			moments = append(moments, moment{At: s.From - origin, Phase: s.Phase, Changes: changed})
		}
		before = s.Fields
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.Phase, b.Phase) })
	return moments
}

// sinceBegun returns when the scenario's steps began, and the observations since.
func sinceBegun(e evidence.Record) (evidence.Millis, []evidence.Snapshot) {
	begun, phase := e.Find(evidence.Begun, 0)
	return begun.At, slices.DeleteFunc(e.Snapshots(), func(s evidence.Snapshot) bool { return s.Phase < phase })
}

// end is the last moment that the experiment recorded.
func end(e evidence.Record) (last evidence.Millis) {
	for _, mark := range e.Marks {
		last = max(last, mark.At)
	}
	for _, o := range e.Observations {
		last = max(last, o.To)
	}
	return last
}

func changes(before, after field.Set) []change {
	var all []change
	for _, name := range fieldNames(before.With("", after)) {
		c := change{Field: name, To: shown(after, name)}
		if before != nil {
			c.From = shown(before, name)
		}
		if c.From != c.To || !before[name].Equal(after[name]) {
			all = append(all, c)
		}
	}
	return all
}

// shown formats a field's value as JSON, so that the string "unknown" is distinct from an unknown value.
func shown(fields field.Set, name string) string {
	value, known := fields[name]
	if !known {
		return unknown
	}
	// A long list would otherwise be repeated at every change. The evidence has all of it.
	if items, _ := value.Items(); len(items) > mostItems {
		return fmt.Sprintf("%s,…] (%d items)", strings.TrimSuffix(field.ListOf(items[:3]).String(), "]"), len(items))
	}
	return value.String()
}

// fieldNames sorts the names, with the harness's detailed fields after those that contracts usually check.
func fieldNames(fields field.Set) []string {
	names := slices.Sorted(maps.Keys(fields))
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(names), isDetail),
		slices.DeleteFunc(names, func(name string) bool { return !isDetail(name) }))
}

func isDetail(name string) bool { return strings.HasPrefix(name, field.Harness+".") }

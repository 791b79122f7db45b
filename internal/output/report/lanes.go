package report

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

const maxLanes = 8

// lanesFor chooses the fields to draw: those that went wrong or that the control must break, then those
// that changed. An experiment and its control get the same lanes, so that they compare at a glance.
func lanesFor(s evidence.Scenario) (names []string, more int) {
	var snapshots []evidence.Snapshot
	seen, moved := field.Set{}, map[string]bool{}
	for _, e := range []*evidence.Record{s.Experiment, s.Control} {
		if e == nil {
			continue
		}
		_, own := sinceBegun(*e)
		snapshots = append(snapshots, own...)
		values := field.Set{}
		for _, snapshot := range own {
			for name, value := range snapshot.Fields {
				earlier, known := values[name]
				moved[name] = moved[name] || known && !earlier.Equal(value)
				values[name], seen[name] = value, value
			}
			// Most fields are unknown until the operation starts, so only the loss of one is a change.
			for _, name := range snapshot.Unknown {
				_, known := values[name]
				moved[name] = moved[name] || known
			}
		}
	}
	var changed []string
	for _, name := range fieldNames(seen) {
		repeats := func(other string) bool {
			return !slices.ContainsFunc(snapshots, func(s evidence.Snapshot) bool { return !s.Fields[name].Equal(s.Fields[other]) })
		}
		switch {
		case isWrong(s.Judgement.Checks, name) || slices.Contains(s.Rules.Violates, name):
			names = append(names, name)
		case moved[name] && (!isDetail(name) || !slices.ContainsFunc(slices.Concat(names, changed), repeats)):
			changed = append(changed, name)
		}
	}
	if len(names)+len(changed) == 0 {
		names, _ = head(fieldNames(seen), maxLanes)
	}
	changed, more = head(changed, max(maxLanes-len(names), 0))
	return append(names, changed...), more
}

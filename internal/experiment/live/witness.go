package live

import (
	"maps"
	"slices"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// witnessFields counts the calls that really arrived.
func witnessFields(witnesses map[string]scenarios.Witness, s scenarios.Scenario, status rig.Status) (field.Set, error) {
	fields := field.Set{field.GateHolding: field.Bool(status.Holding)}
	var all rig.Tally
	var doubt error
	for _, name := range slices.Sorted(maps.Keys(witnesses)) {
		tally, counted := status.Witnesses[name]
		if !counted {
			return nil, verdict.Found(verdict.TargetChanged, "the rig has no count for witness %s", name)
		}
		if u := tally.Unidentified; u != nil && doubt == nil {
			doubt = verdict.Found(verdict.CallUnidentified, "call %d to witness %s has no identity: %s", u.Call, name, u.Reason)
		}
		if tally.Distrusted && doubt == nil {
			doubt = verdict.Found(verdict.WitnessDistrusted, "a client refused the certificate of witness %s", name)
		}
		for _, figure := range witnesses[name].Figures(s) {
			fields[field.OfWitness(name, figure)] = field.Int(tally.Figures[figure])
		}
		all.Calls += tally.Calls
		all.Duplicates += tally.Duplicates
		all.Arriving += tally.Arriving
		setCounts(fields, field.OfWitness(name, field.Calls), field.OfWitness(name, field.Duplicates), tally)
		fields[field.OfWitness(name, field.Callers)] = field.Int(len(tally.Callers))
	}
	if len(witnesses) > 0 {
		setCounts(fields, field.PhysicalCalls, field.DuplicateCalls, all)
	}
	return fields, doubt
}

// setCounts does not claim that there is no duplicate while a call that may be one is still arriving.
func setCounts(fields field.Set, calls, duplicates string, tally rig.Tally) {
	fields[calls] = field.Int(tally.Calls)
	fields[duplicates] = field.Int(tally.Duplicates)
	if tally.Duplicates == 0 && tally.Arriving > 0 {
		delete(fields, duplicates)
	}
}

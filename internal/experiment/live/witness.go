package live

import (
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

// witnessFields counts the calls that really arrived.
func witnessFields(witnesses []string, status rig.Status) (field.Set, error) {
	fields := field.Set{field.GateHolding: field.Bool(status.Holding)}
	var all rig.Tally
	var unidentified error
	for _, name := range witnesses {
		tally, counted := status.Witnesses[name]
		if !counted {
			return nil, verdict.Found(verdict.TargetChanged, "the rig has no count for witness %s", name)
		}
		if u := tally.Unidentified; u != nil && unidentified == nil {
			unidentified = verdict.Found(verdict.CallUnidentified, "call %d to witness %s has no identity: %s", u.Call, name, u.Reason)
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
	return fields, unidentified
}

// setCounts does not claim that there is no duplicate while a call that may be one is still arriving.
func setCounts(fields field.Set, calls, duplicates string, tally rig.Tally) {
	fields[calls] = field.Int(tally.Calls)
	if tally.Duplicates > 0 || tally.Arriving == 0 {
		fields[duplicates] = field.Int(tally.Duplicates)
	}
}

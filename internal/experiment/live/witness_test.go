package live

import (
	"testing"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

func countsOf(bank, mail rig.Tally) (field.Set, error) {
	return witnessFields(map[string]scenarios.Witness{"bank": {}, "mail": {}}, scenarios.Scenario{}, rig.Status{Witnesses: map[string]rig.Tally{"bank": bank, "mail": mail}})
}

func TestAnArrivingCallCountsAndLeavesNoDuplicatesUnknown(t *testing.T) {
	fields, err := countsOf(rig.Tally{Calls: 3, Arriving: 1}, rig.Tally{Calls: 1})
	_, known := fields[field.DuplicateCalls]
	if err != nil || known || !fields[field.PhysicalCalls].Equal(field.Int(4)) || !fields[field.OfWitness("mail", field.Duplicates)].Equal(field.Int(0)) {
		t.Errorf("got %v, %v", fields, err)
	}
	fields, err = countsOf(rig.Tally{Calls: 3, Arriving: 1}, rig.Tally{Calls: 2, Duplicates: 1})
	if err != nil || !fields[field.DuplicateCalls].Equal(field.Int(1)) {
		t.Errorf("want the duplicate that was seen, got %v, %v", fields, err)
	}
}

func TestCountsThatCannotBeTrustedAreFindings(t *testing.T) {
	_, err := countsOf(rig.Tally{}, rig.Tally{Calls: 2, Unidentified: &rig.Unidentified{Call: 2, Reason: "it has no body.n"}})
	if got, _ := verdict.AsFinding(err); got != verdict.Found(verdict.CallUnidentified, "call 2 to witness mail has no identity: it has no body.n") {
		t.Errorf("got %v", err)
	}
	_, err = witnessFields(map[string]scenarios.Witness{"bank": {}}, scenarios.Scenario{}, rig.Status{})
	if got, _ := verdict.AsFinding(err); got.Code != verdict.TargetChanged {
		t.Errorf("want a missing count to be no zero, got %v", err)
	}
}

package fault

import (
	"testing"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func TestTheVictimHoldsSomeOfTheWork(t *testing.T) {
	for name, c := range map[string]struct {
		old, young    Involvement
		partners      int
		named, victim string
		missed        bool
	}{
		"the job is on the younger pod":       {old: Silent, young: Talked, victim: "young"},
		"a start probe reached the younger":   {old: Silent, young: Probed, victim: "young"},
		"both poll, and the younger works":    {old: Talked, young: CalledWitness, victim: "young"},
		"both are observed, and one works":    {old: Probed, young: Talked, victim: "young"},
		"the younger talks to more":           {old: Talked, young: Talked, partners: 1, victim: "young"},
		"a stream reaches both":               {old: Reached, young: Reached, victim: "old"},
		"probes reach both":                   {old: Probed, young: Probed, victim: "old", missed: true},
		"probes reach both, and one is named": {old: Probed, young: Probed, named: "young", victim: "young"},
		"both work":                           {old: CalledWitness, young: CalledWitness, victim: "old"},
		"members of a quorum":                 {old: Talked, young: Talked, victim: "old"},
		"the work has reached neither":        {old: Silent, young: Silent, victim: "old", missed: true},
		"an idle pod is named":                {old: Silent, young: Talked, named: "old", victim: "old", missed: true},
		"a pod that is only probed is named":  {old: Probed, young: CalledWitness, named: "old", victim: "old", missed: true},
		"a standby is named":                  {old: CalledWitness, young: Talked, named: "young", victim: "young"},
		"the holder is named":                 {old: Silent, young: CalledWitness, named: "young", victim: "young"},
	} {
		victim, err := PickVictim(scenarios.Workload{Kind: "StatefulSet", Name: "pool"}, []Replica{{"old", c.old, 0}, {"young", c.young, c.partners}}, c.named)
		if finding, _ := verdict.AsFinding(err); victim != c.victim || (finding.Code == verdict.FaultMissedOperation) != c.missed {
			t.Errorf("%s: want %s and missed %v, got %s and %v", name, c.victim, c.missed, victim, err)
		}
	}
}

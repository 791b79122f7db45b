package fault

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// Involvement is what a pod was seen to do since the operation started. A higher value is stronger evidence that the pod
// holds some of the work.
type Involvement int

const (
	// Silent means that it had no TCP traffic with the application, the rig or an outside host.
	Silent Involvement = iota
	// Probed means that only probes reached it, and they may have done no more than observe.
	Probed
	// Reached means that only the rig connected to it, in a scenario where the rig also brings work: as a
	// stream, or through a link.
	Reached
	// Unmeasured means that its traffic could not be read.
	Unmeasured
	// Talked means that it had traffic with another pod, a Service or an outside host, or that an action ran a
	// command in it.
	Talked
	// CalledWitness means that a witness has had a call from it.
	CalledWitness
)

// A Replica is one running pod of a fault's target.
type Replica struct {
	Name        string
	Involvement Involvement
	// Partners counts the pods, Services and outside hosts that it has talked to. Where all replicas poll one
	// queue, the one with a job has more. It is 0 where replicas talk to each other, since they share the work.
	Partners int
}

// PickVictim returns the named replica, or else the oldest of those that did the most. They come oldest first.
// It also finds fault_missed_operation if that replica is known to hold none of the work, or would be a guess.
// Talking is enough to count, since a standby or a member of a quorum holds work and calls no witness.
func PickVictim(target scenarios.Workload, replicas []Replica, named string) (string, error) {
	busiest := slices.MaxFunc(replicas, func(a, b Replica) int {
		return cmp.Or(cmp.Compare(a.Involvement, b.Involvement), cmp.Compare(a.Partners, b.Partners))
	})
	victim := busiest
	probed := 0
	for _, r := range replicas {
		if r.Name == named {
			victim = r
		}
		if r.Involvement == Probed {
			probed++
		}
	}
	switch {
	case busiest.Involvement == Silent:
		return victim.Name, verdict.Found(verdict.FaultMissedOperation,
			"none of the %d pods of %s has had any traffic since the operation started; wait for the work to reach one before the inject", len(replicas), target)
	case victim.Involvement == Silent, victim.Involvement <= Reached && busiest.Involvement == CalledWitness:
		return victim.Name, verdict.Found(verdict.FaultMissedOperation,
			"pod %s has taken no part in the operation, and pod %s has; name the holder in `pod`, or leave `pod` out", victim.Name, busiest.Name)
	case named == "" && busiest.Involvement == Probed && probed > 1:
		return victim.Name, verdict.Found(verdict.FaultMissedOperation,
			"probes reached %d pods of %s, and nothing shows which of them has the work; name it in `pod`, or add a gate", probed, target)
	}
	return victim.Name, nil
}

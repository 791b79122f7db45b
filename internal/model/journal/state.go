// Package journal is the state machine of one fault, and the format in which it is written down
// before each step.
package journal

import (
	"slices"
	"time"
)

// A State is how far a fault has come.
type State string

// The states, in order. Restoration may begin from any state before it.
const (
	Prepared             State = "prepared"
	Revalidated          State = "revalidated"
	MutationAttempted    State = "mutation_attempted"
	MutationConfirmed    State = "mutation_confirmed"
	RestorationAttempted State = "restoration_attempted"
	Restored             State = "restored"
)

// States lists the states in order.
func States() []State {
	return []State{Prepared, Revalidated, MutationAttempted, MutationConfirmed, RestorationAttempted, Restored}
}

// A Transition is the moment at which a state was reached.
type Transition struct {
	State State     `json:"state"`
	At    time.Time `json:"at"`
}

// follows reports whether a journal may go straight from one state to another. The empty state is a new journal's.
func follows(from, to State) bool {
	i, j := slices.Index(States(), from), slices.Index(States(), to)
	return j == i+1 || to == RestorationAttempted && i >= 0 && i < j
}

// Package journal owns a fault's progress: its states, the legal transitions between them, and the sealed
// format in which each is written down before the step that it allows.
//
// Whether a fault may be injected or must be restored is decided here. Three other things track a fault,
// under the same names, because each does something that a file on the worker cannot:
//
//   - The record's marks date the states on the clock of the samples, so that the judge can tell which
//     observations fall inside the fault's window. They add Applied, when the injection has returned.
//   - The fence in the cluster, an annotation, is checked by the API server in the same write as the
//     mutation. It refuses an injection that passed the journal and then stalled until after its rollback.
//   - The fence in the rig does the same for links and containers, and its lease ends a fault whose worker died.
//
// The workflow only mirrors the state that its last activity returned.
package journal

import (
	"slices"
	"time"
)

// A State is how far a fault has come. Its value is the word that journals, evidence and status output use.
type State string

// The states, in order. Restoration may begin from any state before it.
const (
	// Prepared means that the plan is stored, and nothing has been changed.
	Prepared State = "prepared"
	// Revalidated means that every pinned identity was found unchanged.
	Revalidated State = "revalidated"
	// Injecting is written before the mutation, so from here on the fault may be in force.
	Injecting State = "mutation_attempted"
	// Activated means that the fault's effect has been measured.
	Activated State = "mutation_confirmed"
	// Restoring is written before the undo, and refuses any later injection.
	Restoring State = "restoration_attempted"
	// Restored means that the fault is proved to be gone, or was never applied.
	Restored State = "restored"
)

// States lists the states in order.
func States() []State {
	return []State{Prepared, Revalidated, Injecting, Activated, Restoring, Restored}
}

// A Transition is the moment at which a state was reached.
type Transition struct {
	State State     `json:"state"`
	At    time.Time `json:"at"`
}

// follows reports whether a journal may go straight from one state to another. The empty state is a new journal's.
func follows(from, to State) bool {
	i, j := slices.Index(States(), from), slices.Index(States(), to)
	return j == i+1 || to == Restoring && i >= 0 && i < j
}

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
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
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

// Words says what has just happened, for people. It is the word itself for what is no state.
func (s State) Words() string {
	return cmp.Or(map[State]string{
		Prepared: "target chosen", Revalidated: "target checked", Injecting: "injecting the fault",
		Activated: "fault in force", Restoring: "undoing the fault", Restored: "fault undone",
	}[s], string(s))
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

const version = 1

// ErrFenced means that restoration has begun, so the fault may never be applied or confirmed.
var ErrFenced = errors.New("the fault is already being restored")

// A Journal holds all that is needed to undo one fault, with no help from workflow history.
type Journal struct {
	Run        string `json:"run"`
	Experiment string `json:"experiment"`
	// Plan is the exact resource and its original state, in the environment's own terms.
	Plan        json.RawMessage `json:"plan"`
	Transitions []Transition    `json:"transitions"`
}

// State is how far the fault has come. It is empty for a new journal.
func (j Journal) State() State {
	if len(j.Transitions) == 0 {
		return ""
	}
	return j.Transitions[len(j.Transitions)-1].State
}

// Reached reports whether the fault passed through the state.
func (j Journal) Reached(state State) bool {
	return slices.ContainsFunc(j.Transitions, func(t Transition) bool { return t.State == state })
}

// Advance moves to a state. Doing so again changes nothing, since activities run at least once.
func (j Journal) Advance(to State, at time.Time) (Journal, error) {
	switch {
	case j.Reached(Restoring) && to != Restoring && to != Restored:
		return j, ErrFenced
	case j.Reached(to):
		return j, nil
	case !follows(j.State(), to):
		return j, fmt.Errorf("a journal cannot go from %q to %q", j.State(), to)
	}
	j.Transitions = append(slices.Clone(j.Transitions), Transition{State: to, At: at.UTC()})
	return j, nil
}

// Legal reports whether each transition follows from the one before.
func (j Journal) Legal() bool {
	var from State
	for _, t := range j.Transitions {
		if !follows(from, t.State) {
			return false
		}
		from = t.State
	}
	return true
}

type sealed struct {
	Version int             `json:"version"`
	Journal json.RawMessage `json:"journal"`
	MAC     []byte          `json:"mac"`
}

// Seal encodes the journal with a MAC. Recovery acts on what a journal says, so it must know who wrote it.
func (j Journal) Seal(key []byte) ([]byte, error) {
	body, err := json.Marshal(j)
	if err != nil {
		return nil, fmt.Errorf("encode the journal: %w", err)
	}
	return json.Marshal(sealed{Version: version, Journal: body, MAC: mac(key, body)})
}

// Open decodes the journal of exactly this run and experiment.
func Open(data, key []byte, run, experiment string) (Journal, error) {
	var s sealed
	var j Journal
	switch {
	case json.Unmarshal(data, &s) != nil:
		return j, errors.New("the journal is torn")
	case s.Version > version:
		return j, fmt.Errorf("the journal has version %d, and this program reads up to %d; upgrade shakedown", s.Version, version)
	case s.Version != version || !hmac.Equal(s.MAC, mac(key, s.Journal)):
		return j, errors.New("the journal was edited, or another installation wrote it")
	case json.Unmarshal(s.Journal, &j) != nil || !j.Legal():
		return Journal{}, errors.New("the journal's states are out of order")
	case j.Run != run || j.Experiment != experiment:
		return Journal{}, fmt.Errorf("the journal belongs to experiment %s of run %s", j.Experiment, j.Run)
	}
	return j, nil
}

func mac(key, body []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(body)
	return h.Sum(nil)
}

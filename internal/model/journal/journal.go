package journal

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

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

package evidence

import (
	"cmp"
	"maps"
	"strings"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/scenarios"
)

// FaultRules describe one use of a fault, and its proofs in CEL.
type FaultRules struct {
	// ID is empty for a scenario's single fault.
	ID   string              `json:"id,omitempty"`
	Kind scenarios.FaultKind `json:"kind"`
	// Summary is a phrase such as "latency on link broker".
	Summary string `json:"summary"`
	// Target is the workload that it hits, as kind/name, where it has one.
	Target   string             `json:"target,omitempty"`
	Gated    bool               `json:"gated,omitempty"`
	Until    string             `json:"until,omitempty"`
	Confirm  string             `json:"confirm,omitempty"`
	Restored string             `json:"restored,omitempty"`
	Within   scenarios.Duration `json:"within"`
	// Hold is absent if the fault is instantaneous.
	Hold *HoldRules `json:"hold,omitempty"`
}

// HoldRules say how long a fault stays in force after its proof.
type HoldRules struct {
	For scenarios.Duration `json:"for"`
	// Streams keeps it in force until every stream has ended, too.
	Streams bool `json:"streams,omitempty"`
}

// AllFaults lists the single fault, or the several, in the order of their injection. It is empty for a baseline.
func (r Rules) AllFaults() []FaultRules {
	if r.Fault != nil {
		return []FaultRules{*r.Fault}
	}
	return r.Faults
}

// IsBaseline reports whether the scenario has no fault.
func (r Rules) IsBaseline() bool { return len(r.AllFaults()) == 0 }

// FaultSummary describes all the faults in one phrase.
func (r Rules) FaultSummary() string {
	var phrases []string
	for _, f := range r.AllFaults() {
		phrases = append(phrases, cmp.Or(f.Summary, string(f.Kind)))
	}
	return strings.Join(phrases, "; ")
}

// A FaultRecord is what became of one use of a fault.
type FaultRecord struct {
	Journal []journal.Transition `json:"journal,omitempty"`
	// Repinned holds the workloads that earlier faults were meant to change, as they stood just before this one.
	Repinned []Workload `json:"repinned,omitempty"`
	// GateHeld is whether the gate was holding a call when the fault was applied.
	GateHeld    bool   `json:"gate_held,omitempty"`
	Activation  *Proof `json:"activation,omitempty"`
	Restoration *Proof `json:"restoration,omitempty"`
}

// State is how far the fault has come.
func (f FaultRecord) State() journal.State { return journal.Journal{Transitions: f.Journal}.State() }

// A Proof is a measurement showing that a fault took effect, or is gone.
type Proof struct {
	// Summary is one sentence for people.
	Summary string `json:"summary"`
	// Facts are the identities and figures behind it, such as pod_uid or bytes.
	Facts field.Set `json:"facts,omitempty"`
}

// Fault returns the record of a fault by its ID.
func (r Record) Fault(id string) FaultRecord {
	if id == "" {
		return r.FaultRecord
	}
	return r.Faults[id]
}

// ChangeFault alters the record of a fault. Earlier copies of the whole record stay as they were.
func (r *Record) ChangeFault(id string, change func(*FaultRecord)) {
	if id == "" {
		change(&r.FaultRecord)
		return
	}
	faults, changed := map[string]FaultRecord{}, r.Faults[id]
	maps.Copy(faults, r.Faults)
	change(&changed)
	faults[id], r.Faults = changed, faults
}

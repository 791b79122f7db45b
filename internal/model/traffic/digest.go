package traffic

import "cmp"

// A Digest is what the rig saw of the application's connections, without the application's words.
type Digest struct {
	Exchanges int `json:"exchanges"`
	// Faults is keyed by the rig's ID of each fault that met an exchange.
	Faults map[string]Meeting `json:"faults,omitempty"`
	// Kinds are the first kinds of exchange, in the order in which they appeared.
	Kinds []Kind `json:"kinds,omitempty"`
	// Idle lists the workloads that no probe reached, and that had no exchange but those which go on at rest.
	Idle   []string `json:"idle,omitempty"`
	Strays []Stray  `json:"strays,omitempty"`
	// Excerpt has the exchanges that tell what went wrong. An experiment that passed has none.
	Excerpt []Line `json:"excerpt,omitempty"`
}

// A Stray is a workload's attempts on one host that the contract does not know. No witness has counted them.
type Stray struct {
	From string `json:"from"`
	// Host is a keyed hash.
	Host string `json:"host"`
	// Provoked is whether the first attempt came after a fault.
	Provoked bool `json:"provoked,omitempty"`
}

// A Line is one exchange of an excerpt, as an Exchange but for the application's words.
type Line struct {
	// At counts from the experiment's start.
	At       int64  `json:"at_ms"`
	Took     int64  `json:"took_ms,omitempty"`
	From     string `json:"from"`
	To       string `json:"to"`
	Caller   string `json:"caller"`
	Callee   string `json:"callee,omitempty"`
	Protocol string `json:"protocol"`
	Verb     string `json:"verb,omitempty"`
	// Summary is a keyed hash, and Call counts the exchanges of the kind from 1.
	Summary string `json:"summary"`
	Call    int    `json:"call"`
	Outcome string `json:"outcome,omitempty"`
	// More counts the exchanges just like it that the same pod made next.
	More      int    `json:"more,omitempty"`
	OneWay    bool   `json:"one_way,omitempty"`
	Fault     string `json:"fault,omitempty"`
	Cut       bool   `json:"cut,omitempty"`
	Gated     bool   `json:"gated,omitempty"`
	AtRequest bool   `json:"at_request,omitempty"`
	Identity  int    `json:"identity,omitempty"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

// A Meeting counts the exchanges that met one fault. One that met several counts for the first.
type Meeting struct {
	// Routine counts those of Met that were no different from what goes on at rest. RoutineCut is whether the fault
	// kept a routine one from its end.
	Met        int  `json:"met"`
	Routine    int  `json:"routine,omitempty"`
	RoutineCut bool `json:"routine_cut,omitempty"`
}

// FaultID is the rig's name for one of a scenario's faults, the single one of which has no ID there.
func FaultID(id string) string { return cmp.Or(id, "fault") }

// A Kind counts the exchanges that have the same two ends and the same summary.
type Kind struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Protocol string `json:"protocol"`
	Verb     string `json:"verb,omitempty"`
	// Summary is a keyed hash.
	Summary string `json:"summary"`
	// AtRest counts those of Count that came once the system had settled.
	Count    int            `json:"count"`
	AtRest   int            `json:"at_rest,omitempty"`
	Met      int            `json:"met,omitempty"`
	Outcomes map[string]int `json:"outcomes,omitempty"`
}

// Has reports whether a line is of this kind.
func (k Kind) Has(l Line) bool { return k.From == l.From && k.To == l.To && k.Summary == l.Summary }

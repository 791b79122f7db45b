package traffic

import "cmp"

// A Digest is what the rig saw of the application's connections, without the application's words.
type Digest struct {
	Exchanges int `json:"exchanges"`
	// Faults is keyed by the rig's ID of each fault that met an exchange.
	Faults map[string]Meeting `json:"faults,omitempty"`
	// Kinds are the first kinds of exchange, in the order in which they appeared.
	Kinds []Kind `json:"kinds,omitempty"`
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
	Summary  string         `json:"summary"`
	Count    int            `json:"count"`
	Met      int            `json:"met,omitempty"`
	Outcomes map[string]int `json:"outcomes,omitempty"`
}

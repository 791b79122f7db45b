package traffic

// A Digest is what the rig saw of the application's connections, without the application's words.
type Digest struct {
	Exchanges int `json:"exchanges"`
	// Met counts the exchanges that met the fault, and Routine those of them that were no different from what goes
	// on at rest. RoutineCut is whether the fault kept a routine one from its end.
	Met        int  `json:"met,omitempty"`
	Routine    int  `json:"routine,omitempty"`
	RoutineCut bool `json:"routine_cut,omitempty"`
	// Kinds are the first kinds of exchange, in the order in which they appeared.
	Kinds []Kind `json:"kinds,omitempty"`
}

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

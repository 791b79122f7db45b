// Package traffic is the record of what an application's pods said to each other, and its reduction to evidence.
package traffic

import "time"

// A Record holds the exchanges of one pass, in the order in which they began. It has the application's own
// words, so it stays on the run's machine.
type Record struct {
	// Until is when it was read. All its times are on the rig's clock.
	Until     time.Time  `json:"until"`
	Exchanges []Exchange `json:"exchanges"`
	// Rest is for how long the system had been at rest by then.
	Rest time.Duration `json:"rest,omitempty"`
	// Dropped counts the exchanges that were left out of the middle, and Met all that met each fault, dropped or not.
	Dropped int            `json:"dropped,omitempty"`
	Met     map[string]int `json:"met,omitempty"`
}

// An Exchange is one request and its answer, a connection that was not made, or a name that was not found.
type Exchange struct {
	At time.Time `json:"at"`
	// Took ends where the rig read the answer's end, so it leaves out a delay on the way back.
	Took time.Duration `json:"took,omitempty"`
	// From is the caller's workload. To is the callee's, service/NAME, witness/NAME, or one of the constants.
	From string `json:"from"`
	To   string `json:"to"`
	// Caller and Callee name the pods.
	Caller string `json:"caller"`
	Callee string `json:"callee,omitempty"`
	// Port is the one on which a pod answered.
	Port int `json:"port,omitempty"`

	// Protocol, Verb and Outcome are from closed lists. An exchange that has not ended has no Outcome.
	Protocol string `json:"protocol"`
	Verb     string `json:"verb,omitempty"`
	Summary  string `json:"summary,omitempty"`
	Outcome  string `json:"outcome,omitempty"`
	// OneWay marks a message that expects no answer.
	OneWay bool `json:"one_way,omitempty"`
	// Sent and Received count the caller's bytes. Exchanges that share a packet each count all of it.
	Sent     int64 `json:"sent,omitempty"`
	Received int64 `json:"received,omitempty"`

	// Fault is the one that it met, and Cut is whether that fault kept it from its end.
	Fault string `json:"fault,omitempty"`
	Cut   bool   `json:"cut,omitempty"`
	// Gated is whether a gate held it.
	Gated bool `json:"gated,omitempty"`
}

// The callees that are no part of the application.
const (
	Outside = "outside"
	DNS     = "dns"
)

// The verbs of a connection and of a name lookup, which are recorded only where they fail.
const (
	Connect = "CONNECT"
	Lookup  = "LOOKUP"
)

// The ways in which those fail.
const (
	// Fenced was stopped by the fence, or by one of the application's own policies.
	Fenced      = "fenced"
	Refused     = "refused"
	Unreachable = "unreachable"
	Unanswered  = "unanswered"
	NotFound    = "not found"
)

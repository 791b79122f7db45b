package rig

import "github.com/shakedown/shakedown/internal/model/network"

// A GateRequest acts on a gate. Only Arm uses more than the ID.
type GateRequest struct {
	Verb Verb   `json:"verb"`
	ID   string `json:"id"`
	// Call counts from 1, among the calls to a Witness or else the exchanges on a Link that Match.
	Call    int           `json:"call,omitempty"`
	Witness string        `json:"witness,omitempty"`
	Link    *network.Link `json:"link,omitempty"`
	// Match is CEL over an exchange. An empty one matches all but a protocol's upkeep.
	Match string `json:"match,omitempty"`
	// AtRequest holds the request back from the callee, instead of the answer from the caller.
	AtRequest bool `json:"at_request,omitempty"`
}

// A Gate holds one exchange.
type Gate struct {
	Reached bool `json:"reached,omitempty"`
	// Caller and Callee are the UIDs of the pods at its ends, and Container is the ID of the caller's container
	// that has the connection open.
	Caller    string `json:"caller,omitempty"`
	Callee    string `json:"callee,omitempty"`
	Container string `json:"container,omitempty"`
	// Holding is whether the caller is waiting now.
	Holding  bool `json:"holding,omitempty"`
	Released bool `json:"released,omitempty"`
	// Held is whether the caller was still waiting at the first release.
	Held bool `json:"held,omitempty"`
}

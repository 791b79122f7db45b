package rig

import (
	"net/http"
	"net/url"
	"time"
)

// The controls. Each takes a POST. All but the tunnel take JSON, and answer with a Reply.
const (
	PathIdentify = "/v1/identify"
	PathStatus   = "/v1/status"
	PathGate     = "/v1/gate"
	PathFault    = "/v1/fault"
	PathTunnel   = "/v1/tunnel"

	TokenHeader    = "Shakedown-Token"
	InstanceHeader = "Shakedown-Instance"
	AddressHeader  = "Shakedown-Address"
)

// Lease is the longest that a fault outlives its last renewal.
const Lease = 30 * time.Second

// LeaseOf is the lease that a request gets. It may ask for a shorter one, never a longer.
func LeaseOf(asked time.Duration) time.Duration {
	if asked <= 0 {
		return Lease
	}
	return min(asked, Lease)
}

// A Verb is what a request does to a fault or a gate.
type Verb string

// The verbs of a fault.
const (
	Inject  Verb = "inject"
	Read    Verb = "read"
	Renew   Verb = "renew"
	Restore Verb = "restore"
)

// The verbs of a gate.
const (
	Arm     Verb = "arm"
	Await   Verb = "await"
	Release Verb = "release"
)

// A State is where a fault stands. The zero value is a fault that the rig has not heard of.
type State string

// The states. Nothing leads out of the last two.
const (
	Unknown  State = ""
	Applied  State = "applied"
	Restored State = "restored"
	// Lapsed is a fault that ended before it was restored.
	Lapsed State = "lapsed"
)

// Ended reports whether the fault can never be applied again.
func (s State) Ended() bool { return s == Restored || s == Lapsed }

// A Problem is the rig's reason for not doing as asked. Its text is ours, never the application's.
type Problem struct {
	Kind   ProblemKind `json:"kind"`
	Detail string      `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// A ProblemKind sorts problems.
type ProblemKind string

// The kinds of problem.
const (
	// WrongTarget means that the request expected another pod or process.
	WrongTarget ProblemKind = "wrong_target"
	// Invalid means that the request can never succeed.
	Invalid ProblemKind = "invalid"
	// Stuck means that the work has not finished, and may yet.
	Stuck ProblemKind = "stuck"
	// Broken means that the work was tried, and failed.
	Broken ProblemKind = "broken"
)

// A Reply is a result, or the reason why there is none.
type Reply[T any] struct {
	Result  T        `json:"result"`
	Problem *Problem `json:"problem,omitempty"`
}

// A StatusRequest asks for the calls after the first Since.
type StatusRequest struct {
	Since int `json:"since"`
}

// Status is all that an observation needs from the rig.
type Status struct {
	Calls []Call `json:"calls,omitempty"`
	// Total counts all recorded calls.
	Total int `json:"total"`
	// Arriving counts calls whose bodies are still being read. Each is recorded, however it ends.
	Arriving int `json:"arriving,omitempty"`
	// Holding is whether a gate is withholding an answer.
	Holding bool `json:"holding,omitempty"`
}

// A Call is one request that reached a witness. It is the application's data, and no part of the evidence.
type Call struct {
	// Seq counts from 1, over all witnesses.
	Seq     int         `json:"seq"`
	Witness string      `json:"witness"`
	Method  string      `json:"method"`
	Path    string      `json:"path"`
	Query   url.Values  `json:"query,omitempty"`
	Headers http.Header `json:"headers,omitempty"`
	Body    []byte      `json:"body,omitempty"`
	// Truncated marks a call that was not recorded whole, because it was too large or was cut short.
	Truncated bool `json:"truncated,omitempty"`
	// Caller is the calling pod's address, even where the call came through a link.
	Caller string `json:"caller"`
}

// A GateRequest names a gate. Witness and Call belong to Arm.
type GateRequest struct {
	Verb    Verb   `json:"verb"`
	ID      string `json:"id"`
	Witness string `json:"witness,omitempty"`
	Call    int    `json:"call,omitempty"`
}

// A Gate withholds a witness's answer to one call.
type Gate struct {
	Reached bool   `json:"reached,omitempty"`
	Caller  string `json:"caller,omitempty"`
	// Holding is whether the caller is waiting now.
	Holding  bool `json:"holding,omitempty"`
	Released bool `json:"released,omitempty"`
	// Held is whether the caller was still waiting at the first release.
	Held bool `json:"held,omitempty"`
}

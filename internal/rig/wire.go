package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// The controls. Each takes a POST. All but the tunnel take JSON, and answer with a Reply.
const (
	PathIdentify = "/v1/identify"
	PathStatus   = "/v1/status"
	PathRecount  = "/v1/recount"
	PathGate     = "/v1/gate"
	PathFault    = "/v1/fault"
	PathExchange = "/v1/exchange"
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

// A State is a fault's place in its life cycle. The zero value is a fault that the rig has not heard of.
type State string

// The states. Restored and Lapsed are final.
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

// A ProblemKind classifies a Problem.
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

// A RecountRequest makes the witnesses count from zero. A request that names an earlier pass changes nothing.
type RecountRequest struct {
	Pass string `json:"pass"`
}

// Status is all that an observation needs from the rig. Its size does not grow with the number of calls.
type Status struct {
	Witnesses map[string]Tally `json:"witnesses,omitempty"`
	// Holding is whether a gate is withholding an answer.
	Holding bool `json:"holding,omitempty"`
}

// A Tally is what one witness has counted in this pass.
type Tally struct {
	// Calls counts a call as soon as its headers are in.
	Calls int `json:"calls"`
	// Duplicates counts the calls that had the identity of an earlier one.
	Duplicates int `json:"duplicates"`
	// Callers counts calls by the calling pod's address, even where they came through a link.
	Callers map[string]int `json:"callers,omitempty"`
	// Arriving counts the calls whose identity is still waiting for a slow body.
	Arriving int `json:"arriving,omitempty"`
	// Unidentified is the first call that had no identity.
	Unidentified *Unidentified `json:"unidentified,omitempty"`
}

// Unidentified says why a call had no identity, in words that hold nothing of the call.
type Unidentified struct {
	// Call counts from 1.
	Call   int    `json:"call"`
	Reason string `json:"reason"`
}

// A GateRequest acts on a gate. Only Arm uses Witness and Call.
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

// maxReply is well above the largest answer to a probe.
const maxReply = 32 << 20

// Problemf makes a Problem.
func Problemf(kind ProblemKind, format string, args ...any) error {
	return &Problem{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// WriteReply sends a result or an error. An error that is no Problem counts as Broken.
func WriteReply[T any](w io.Writer, result T, err error) error {
	reply := Reply[T]{Result: result}
	if err != nil && !errors.As(err, &reply.Problem) {
		reply.Problem = &Problem{Kind: Broken, Detail: err.Error()}
	}
	return json.NewEncoder(w).Encode(reply)
}

// Parse reads what a subcommand printed. A refusal comes back as a *Problem.
func Parse[T any](stdout []byte) (T, error) { return readReply[T](bytes.NewReader(stdout)) }

func readReply[T any](r io.Reader) (T, error) {
	var reply Reply[T]
	if err := json.NewDecoder(io.LimitReader(r, maxReply)).Decode(&reply); err != nil {
		return reply.Result, fmt.Errorf("read the rig's reply: %w", err)
	}
	if reply.Problem != nil {
		return reply.Result, reply.Problem
	}
	return reply.Result, nil
}

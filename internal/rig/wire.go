package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// The controls. Each takes a POST. All but the tunnel take JSON, and answer with a Reply.
const (
	PathIdentify  = "/v1/identify"
	PathEnrol     = "/v1/enrol"
	PathRouting   = "/v1/routing"
	PathStatus    = "/v1/status"
	PathRecount   = "/v1/recount"
	PathActivity  = "/v1/activity"
	PathTraffic   = "/v1/traffic"
	PathTurnover  = "/v1/turnover"
	PathGate      = "/v1/gate"
	PathLink      = "/v1/link"
	PathContainer = "/v1/container"
	PathPartition = "/v1/partition"
	PathExchange  = "/v1/exchange"
	PathTunnel    = "/v1/tunnel"

	InstanceHeader  = "Shakedown-Instance"
	NamespaceHeader = "Shakedown-Namespace"
	TokenHeader     = "Shakedown-Token"
	AddressHeader   = "Shakedown-Address"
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
	// Broken means that the work was tried, and failed.
	Broken ProblemKind = "broken"
)

// A Reply is a result, or the reason why there is none.
type Reply[T any] struct {
	Result  T        `json:"result"`
	Problem *Problem `json:"problem,omitempty"`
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

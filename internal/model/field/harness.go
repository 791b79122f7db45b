package field

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The harness's own fields. A project cannot redefine them.
const (
	WorkerRestarts = "worker_restarts"
	OOMEvents      = "oom_events"
	ReadyWorkers   = "ready_workers"
	PhysicalCalls  = "physical_external_calls"
	DuplicateCalls = "duplicate_external_calls"

	// GateHolding is true while the gate withholds an answer.
	GateHolding = "harness.gate_holding"
)

// Prefixes with a meaning of their own.
const (
	Harness = "harness"
	Before  = "before"
)

// The last parts of the field names for one workload, for one witness, and for one stream.
const (
	Ready    = "ready"
	Unready  = "unready" // how many pods should be ready and are not
	Restarts = "restarts"

	Calls      = "calls"
	Duplicates = "duplicates"
	Callers    = "callers"
	Effects    = "effects"
	// EarlyRetries came before the time that a Retry-After had given.
	EarlyRetries = "early_retries"
	// Callbacks have been taken by the application, and PendingCallbacks have not yet.
	Callbacks        = "callbacks"
	PendingCallbacks = "pending_callbacks"

	Errors    = "errors"
	Successes = "successes"
)

// OfWorkload names a figure of one workload: Ready, Restarts or OOMEvents.
func OfWorkload(name, figure string) string { return "harness.workloads." + name + "." + figure }

// OfWitness names a figure of one witness.
func OfWitness(name, figure string) string { return "harness.witnesses." + name + "." + figure }

// OfStatus is a witness's figure for the calls that it answered with a status.
func OfStatus(status int) string { return fmt.Sprintf("status_%d", status) }

// OfRoute is a witness's figure for one of its routes: Calls or Effects.
func OfRoute(name, figure string) string { return "routes." + name + "." + figure }

// Starting names the field that is true while an operation's start probes run, and false once they have
// all been answered. The scenario's own operation has the empty alias.
func Starting(alias string) string { return Join(Harness, Join(alias, "starting")) }

// IsHarness reports whether the harness measures the field itself.
func IsHarness(name string) bool {
	return strings.HasPrefix(name, Harness+".") ||
		slices.Contains([]string{WorkerRestarts, OOMEvents, ReadyWorkers, PhysicalCalls, DuplicateCalls}, name)
}

// IsCumulative reports whether a harness field only ever grows. Such a field stays meaningful across a gap in the
// observations, and cannot recover once it has passed its maximum.
func IsCumulative(name string) bool {
	return IsHarness(name) && !slices.Contains([]string{ReadyWorkers, Ready, Unready, PendingCallbacks, "starting", "gate_holding"}, lastPart(name))
}

func lastPart(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// OfStream names a figure of the start probe with this number, counted from 1: Errors or Successes.
func OfStream(alias string, probe int, figure string) string {
	return Join(Harness, Join(alias, fmt.Sprintf("stream_%d_%s", probe, figure)))
}

var streamFigure = regexp.MustCompile(`^harness\.(?:(\w+)\.)?stream_\d+_(\w+)$`)

// ParseStream undoes OfStream. The figure is empty for any other field.
func ParseStream(name string) (alias, figure string) {
	if parts := streamFigure.FindStringSubmatch(name); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

// ParseWorkload undoes OfWorkload. The figure is empty for any other field.
func ParseWorkload(name string) (workload, figure string) {
	rest, found := strings.CutPrefix(name, "harness.workloads.")
	if dot := strings.LastIndex(rest, "."); found && dot > 0 {
		return rest[:dot], rest[dot+1:]
	}
	return "", ""
}

// StandingTotals are the totals that a contract may check in place of the standing checks on their parts.
var StandingTotals = []string{DuplicateCalls, WorkerRestarts, OOMEvents}

// IsStanding reports whether a field must be zero in every scenario that does not say otherwise.
func IsStanding(name string) bool {
	_, ofWorkload := ParseWorkload(name)
	_, ofStream := ParseStream(name)
	return name == DuplicateCalls || ofStream == Errors || slices.Contains([]string{Restarts, OOMEvents, Unready}, ofWorkload) ||
		strings.HasPrefix(name, "harness.witnesses.") && slices.Contains([]string{Duplicates, EarlyRetries, PendingCallbacks}, lastPart(name))
}

// IsReadiness reports whether a field counts the pods that are ready, or those that are not.
func IsReadiness(name string) bool {
	_, figure := ParseWorkload(name)
	return name == ReadyWorkers || figure == Ready || figure == Unready
}

package field

import (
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

// The last parts of the field names for one workload, and for one witness.
const (
	Ready    = "ready"
	Restarts = "restarts"

	Calls      = "calls"
	Duplicates = "duplicates"
	Callers    = "callers"
)

// OfWorkload names a figure of one workload: Ready, Restarts or OOMEvents.
func OfWorkload(name, figure string) string { return "harness.workloads." + name + "." + figure }

// OfWitness names a figure of one witness: Calls, Duplicates or Callers.
func OfWitness(name, figure string) string { return "harness.witnesses." + name + "." + figure }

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
	last := name[strings.LastIndex(name, ".")+1:]
	return IsHarness(name) && !slices.Contains([]string{ReadyWorkers, Ready, Unready, "starting", "gate_holding"}, last)
}

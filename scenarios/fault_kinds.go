package scenarios

import (
	"maps"
	"slices"
)

// A FaultKind is a way to break something.
type FaultKind string

// The kinds of fault.
const (
	PodDelete     FaultKind = "pod-delete"
	ContainerKill FaultKind = "container-kill"
	ProcessPause  FaultKind = "process-pause"
	Scale         FaultKind = "scale"
	Rollout       FaultKind = "rollout"
	Network       FaultKind = "network"
	Partition     FaultKind = "partition"
	HTTP          FaultKind = "http"
	Callbacks     FaultKind = "callback"
	DNS           FaultKind = "dns"
	CPU           FaultKind = "cpu"
	Memory        FaultKind = "memory"
	ConfigSkew    FaultKind = "config-skew"
	Custom        FaultKind = "custom"
)

// faultKinds is the table of fault kinds. Validation, the schema, the judge and the runbooks read it.
// The code that injects a kind needs a cluster, so it is in internal/experiment/fault, in a file of the kind's name.
var faultKinds = map[FaultKind]FaultTraits{
	PodDelete: {
		Scope: OnPod, Required: []string{"target"}, Optional: []string{"pod", "grace"},
		Instant: true, CutsCaller: true, ReplacesPods: true,
		Remedy: "Let the workload replace the deleted pod, and wait until the new one is ready.",
	},
	ContainerKill: {
		Scope: OnContainer, Required: []string{"target"}, Optional: []string{"container", "pod"},
		Instant: true, Restarts: true, CutsCaller: true,
		Remedy: "Let the kubelet restart the container, and wait until it is ready.",
	},
	ProcessPause: {
		Scope: OnContainer, Required: []string{"target"}, Optional: []string{"container", "pod"},
		Restarts: true, // a liveness probe rightly restarts a frozen container
		Remedy:   "Let the stopped process run again.",
	},
	Scale: {
		Scope: OnWorkload, Required: []string{"target"}, Optional: []string{"replicas", "loses_data"}, check: checker.scaleFault,
		CutsCaller: true, ReplacesPods: true, WipesEmptyDirs: true,
		Remedy: "Scale the workload back to its usual replicas, and wait until they are ready.",
	},
	Rollout: {
		Scope: OnWorkload, Required: []string{"target"}, Optional: []string{"from"}, check: checker.rolloutFault,
		Instant: true, CutsCaller: true, ReplacesPods: true,
		Remedy: "Let the rollout finish, and wait until every new pod is ready.",
	},
	Partition: {
		Scope: OnPod, Required: []string{"target"}, Optional: []string{"pod", "from", "direction"}, check: checker.partitionFault,
		NeedsTraffic: true,
		Remedy:       "Let the pod's packets through again.",
	},
	HTTP: {
		Scope: OnCalls, Optional: []string{"link", "from", "to", "witness", "match", "times", "respond", "delay", "drop", "forward"}, check: checker.httpFault,
		NeedsTraffic: true,
		Remedy:       "Let the callee answer as usual.",
	},
	Callbacks: {
		Scope: OnCalls, Required: []string{"witness"}, Optional: []string{"match", "times", "delay", "copies", "reverse"}, check: checker.callbackFault,
		NeedsTraffic: true,
		Remedy:       "Let the provider's callbacks arrive as usual.",
	},
	DNS: {
		Scope: OnCalls, Required: []string{"target"}, Optional: []string{"match", "times", "hang"}, check: checker.dnsFault,
		NeedsTraffic: true,
		Remedy:       "Let the workload's lookups be answered again.",
	},
	CPU: {
		Scope: OnContainer, Required: []string{"target", "limit"}, Optional: []string{"container", "pod"},
		NeedsTraffic: true,
		Remedy:       "Give the container its processor time back.",
	},
	Network: {
		Scope: OnLink, Optional: []string{"link", "from", "to", "toxic", "down", "held_only"}, check: checker.networkFault,
		NeedsTraffic: true, CutsCaller: true,
		Remedy: "Bring the connection back to health.",
	},
	Memory: {
		Scope: OnContainer, Required: []string{"target", "headroom"}, Optional: []string{"container", "pod"}, check: checker.memoryFault,
		NeedsMemoryLimit: true, CutsCaller: true,
		Remedy: "Free the memory that was taken from the container.",
	},
	ConfigSkew: {
		Scope: OnWorkload, Required: []string{"target", "env"}, check: checker.configSkewFault,
		Remedy: "Remove the worker whose configuration differs.",
	},
	Custom: {
		Scope: OnNamespace, Required: []string{"inject", "restore", "confirm", "restored"},
		CutsCaller: true,
		Remedy:     "Run the scenario's `restore` probes.",
	},
}

// FaultTraits say where a kind of fault applies, what it needs and what it does to its target. Stored evidence is
// judged by Scope and Instant, so those must not change for a kind that has been released.
type FaultTraits struct {
	Scope FaultScope
	// Required and Optional are the kind's keys, beside kind, confirm, within, for and gate.
	Required, Optional []string

	NeedsTraffic     bool // it cannot be confirmed until the application uses what it broke
	NeedsMemoryLimit bool // its container must have a memory limit above the headroom
	Instant          bool // it is over at once, where others last until they are restored
	Restarts         bool // it may restart its victim once, which the standing checks then allow
	CutsCaller       bool // it may close the connection of the call that a gate holds
	ReplacesPods     bool // it takes pods of its target away, and with them any other fault that is in one
	WipesEmptyDirs   bool // it removes pods of its target, and their emptyDir volumes with them

	// Remedy tells a person on call how to undo it, in a runbook.
	Remedy string
	// check validates the values of the kind's keys, where their types do not suffice.
	check func(checker, path, *Fault)
}

// A FaultScope is what a kind of fault acts on.
type FaultScope string

// The scopes.
const (
	OnContainer FaultScope = "container" // one container of one pod of the target
	OnPod       FaultScope = "pod"       // one pod of the target
	OnWorkload  FaultScope = "workload"  // the target as a whole
	OnLink      FaultScope = "link"      // the connections of a link
	OnCalls     FaultScope = "calls"     // single HTTP calls, callbacks or lookups
	OnNamespace FaultScope = "namespace" // whatever the scenario's own probes reach
)

// FaultKinds lists every kind, in order of name.
func FaultKinds() []FaultKind { return slices.Sorted(maps.Keys(faultKinds)) }

// Traits returns the kind's row of the table, which is zero for an unknown kind.
func (k FaultKind) Traits() FaultTraits { return faultKinds[k] }

// Lasts reports whether the fault stays in force until it is restored.
func (k FaultKind) Lasts() bool { return !k.Traits().Instant }

// HasVictim reports whether the fault hits one pod of its target.
func (k FaultKind) HasVictim() bool {
	return k.Traits().Scope == OnPod || k.Traits().Scope == OnContainer
}

package scenarios

import "github.com/shakedown/shakedown/internal/model/field"

// An Operation is a piece of business with a clear start and end.
type Operation struct {
	// Setup probes run before each start, to log in or seed data.
	Setup []Probe `json:"setup,omitempty"`
	// Start probes run once, in order, sharing cookies, beside the scenario's later steps.
	Start []Probe `json:"start"`
	// Observe probes run at every observation.
	Observe []Probe `json:"observe,omitempty"`
	// Plain lists the fields whose short tokens may be shown as they are.
	Plain []string `json:"plain,omitempty" order:"any"`
	// Counters lists the fields that only grow and outlive an operation. They count from its start.
	Counters []string `json:"counters,omitempty" order:"any"`
	// Terminal is CEL over the fields. Without it, the operation ends with its start probes.
	Terminal string `json:"terminal,omitempty" format:"cel"`
	// Recovered is CEL that ends the time to recover. By default the workloads are ready, and the operation
	// progresses or succeeds again.
	Recovered string `json:"recovered,omitempty" format:"cel"`
	// Invariants map a name to CEL that must hold at rest, after any fault.
	Invariants map[string]string `json:"invariants,omitempty" format:"cel"`
	// Steady is the healthy end. A scenario's expect overrides single entries.
	Steady map[string]field.Expectation `json:"steady"`
}

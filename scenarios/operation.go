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

// A Probe is exactly one of http, exec or prometheus. Its strings may use ${NAME} for a saved value,
// ${unique} and ${secrets.NAME.KEY}.
type Probe struct {
	HTTP       *HTTPProbe       `json:"http,omitempty"`
	Exec       *ExecProbe       `json:"exec,omitempty"`
	Prometheus *PrometheusProbe `json:"prometheus,omitempty"`
	// OK is CEL over the answer. For a probe that acts, the default is a status below 400, or exit code 0.
	// Without it, an observe probe's error answer gives only the fields that read its status or exit code.
	OK string `json:"ok,omitempty" format:"cel"`
	// Timeout defaults to 3 seconds for an observe probe, and 30 seconds for the others.
	Timeout Duration `json:"timeout,omitempty"`
	// Fields maps a field's name to CEL over the answer.
	Fields map[string]string `json:"fields,omitempty" format:"cel"`
	// Save maps a name to CEL over the answer. Saved values never enter evidence or history.
	Save map[string]string `json:"save,omitempty" format:"cel"`
	// Repeat makes a start probe a stream. Its answer then offers requests, errors and
	// latency_ms (p50, p90, p95, p99, max).
	Repeat *Repeat `json:"repeat,omitempty"`
}

// An HTTPProbe sends a request. Its answer offers status, headers, text and body. With each, it offers pods: a list of
// such answers, each with its pod's name as pod.
type HTTPProbe struct {
	URL string `json:"url"`
	// Method defaults to POST with a json or form body, and to GET without.
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	JSON    *field.Value      `json:"json,omitempty"`
	Form    map[string]string `json:"form,omitempty"`
	// Each asks every running pod of a workload, on the URL's port.
	Each Workload `json:"each,omitzero"`
}

// An ExecProbe runs a command in a pod. Its answer offers exit_code, text and body.
type ExecProbe struct {
	Target Workload `json:"target"`
	// Container defaults to the pod's first.
	Container string   `json:"container,omitempty"`
	Command   []string `json:"command"`
}

// A PrometheusProbe reads a metrics page. Its answer offers samples (each with name, labels, value and pod) and metrics (each
// name's sum over its labels and pods).
type PrometheusProbe struct {
	URL  string   `json:"url"`
	Each Workload `json:"each,omitzero"`
}

// Repeat sends a probe count times, one every so often, whether or not earlier ones have been answered.
type Repeat struct {
	Count int      `json:"count"`
	Every Duration `json:"every"`
}

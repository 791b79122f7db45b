package api

import (
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A StageResult is the outcome of one stage's work. The stage passed if there are no findings.
type StageResult struct {
	Findings    verdict.Findings `json:"findings,omitempty"`
	FailedTests []string         `json:"failed_tests,omitempty"`
	// Copies is how many deployments the cluster has room for. Only the deploy stage knows.
	Copies int `json:"copies,omitempty"`
}

// A Candidate is the result of the checkout stage. Its contract was accepted if there are no findings.
type Candidate struct {
	StageResult
	Tree      string    `json:"tree,omitempty"`
	Subject   string    `json:"subject,omitempty"`
	Scenarios []Outline `json:"scenarios,omitempty"`
	// Parallel is how many experiments may run at once.
	Parallel int `json:"parallel,omitempty"`
	// MaxNamespaces is how many namespaces may exist at once, those in their quiet period included.
	MaxNamespaces int    `json:"room,omitempty"`
	Limits        Limits `json:"limits,omitzero"`
}

// An Outline is as much of a scenario as a workflow needs to order its steps. Probes stay on the machine.
type Outline struct {
	Name       string `json:"name"`
	Hypothesis string `json:"hypothesis"`
	Steps      []Step `json:"steps"`
	// Fault describes the fault, and NeedsTraffic says that its proof must wait for a running operation.
	Fault        string `json:"fault,omitempty"`
	NeedsTraffic bool   `json:"needs_traffic,omitempty"`
	HasControl   bool   `json:"has_control,omitempty"`
}

// OutlineOf derives an outline from a scenario's rules.
func OutlineOf(rules evidence.Rules) Outline {
	o := Outline{Name: rules.Name, Hypothesis: redact.Shorten(rules.Hypothesis, 300), HasControl: len(rules.Violates) > 0}
	if f := rules.Fault; f != nil {
		// A confirm condition reads the application's fields, which exist only once an operation runs.
		o.Fault, o.NeedsTraffic = f.Summary, f.Kind.Traits().NeedsTraffic || f.Confirm != ""
	}
	for _, step := range rules.Steps {
		o.Steps = append(o.Steps, Step{Kind: step.Kind, Summary: redact.Shorten(step.Alias+step.Condition, 90)})
	}
	return o
}

// A Step is the kind of a scenario's step, and a short description for people.
type Step struct {
	Kind    scenarios.StepKind `json:"kind"`
	Summary string             `json:"summary,omitempty"`
}

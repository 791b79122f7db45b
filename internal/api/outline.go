package api

import (
	"cmp"
	"slices"
	"time"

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
	// Build is the digest of what is deployed. Only the build stage knows.
	Build string `json:"build,omitempty"`
}

// A Candidate is the result of the checkout stage. Its contract was accepted if there are no findings.
type Candidate struct {
	StageResult
	Tree      string    `json:"tree,omitempty"`
	Subject   string    `json:"subject,omitempty"`
	Scenarios []Outline `json:"scenarios,omitempty"`
	// Searches says that a search follows the scenarios, or takes their place.
	Searches bool `json:"searches,omitempty"`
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
	// Fault describes the faults.
	Fault      string `json:"fault,omitempty"`
	HasControl bool   `json:"has_control,omitempty"`
	// Repeats is how many more times than once the experiment runs.
	Repeats int `json:"repeats,omitempty"`
}

// Experiments counts the scenario's, with its repeats and its control.
func (o Outline) Experiments() int {
	if o.HasControl {
		return o.Repeats + 2
	}
	return o.Repeats + 1
}

// OutlineOf derives an outline from a scenario's rules.
func OutlineOf(rules evidence.Rules) Outline {
	o := Outline{Name: rules.Name, Hypothesis: redact.Shorten(rules.Hypothesis, 300), HasControl: len(rules.Violates) > 0}
	o.Fault = redact.Shorten(rules.FaultSummary(), 300)
	for _, rule := range rules.Steps {
		step := Step{Kind: rule.Kind, Fault: rule.Fault, Summary: redact.Shorten(rule.Alias+rule.Condition, 90)}
		for _, f := range rules.AllFaults() {
			if rule.Kind == scenarios.StepInject && f.ID == rule.Fault {
				// A confirm condition reads the application's fields, which exist only once an operation runs.
				step.Summary, step.NeedsTraffic = f.Summary, f.Kind.Traits().NeedsTraffic || f.Confirm != ""
			}
		}
		o.Steps = append(o.Steps, step)
	}
	return o
}

// A Step is the kind of a scenario's step, and a short description for people.
type Step struct {
	Kind    scenarios.StepKind `json:"kind"`
	Summary string             `json:"summary,omitempty"`
	// Fault is the ID of the one that it injects or restores. NeedsTraffic says that the proof must wait for a running operation.
	Fault        string `json:"fault,omitempty"`
	NeedsTraffic bool   `json:"needs_traffic,omitempty"`
}

// Limits are the longest that a contract lets each stage take. Activity timeouts are derived from them.
type Limits struct {
	CI     time.Duration `json:"ci,omitempty"`
	Build  time.Duration `json:"build,omitempty"`
	Deploy time.Duration `json:"deploy,omitempty"`
	E2E    time.Duration `json:"e2e,omitempty"`
	// Step bounds any one step of any experiment.
	Step time.Duration `json:"step,omitempty"`
}

// imageLimit covers building one image and exporting it, which may each take 30 minutes.
const imageLimit = time.Hour

// LimitsOf adds up the time limits in a contract.
func LimitsOf(project scenarios.Project, all []scenarios.Scenario) Limits {
	limits := Limits{Build: time.Duration(len(project.Images)) * imageLimit, Deploy: project.Deploy.Timeout.Std()}
	for _, command := range project.CI {
		limits.CI += command.Timeout.Std()
	}
	for _, command := range project.E2E {
		limits.E2E += command.Timeout.Std()
	}
	for _, scenario := range all {
		if scenario.Control != nil && scenario.Control.Source != "" {
			limits.Build += time.Duration(len(project.Images)) * imageLimit
		}
		limits.Step = max(limits.Step, scenarioLimit(scenario))
		if slices.ContainsFunc(scenario.Injections(), func(in scenarios.Injection) bool { return in.Fault.Revision() != "" }) {
			limits.Build += time.Duration(len(project.Images)) * imageLimit
		}
	}
	for _, operation := range project.Operations {
		limits.Step += probesLimit(slices.Concat(operation.Setup, operation.Start, operation.Observe)...)
	}
	limits.Step += limits.Deploy
	return limits
}

func scenarioLimit(s scenarios.Scenario) time.Duration {
	limit := s.Converge.Deadline.Std() + optional(s.Converge.Quiet)
	for _, step := range s.Steps {
		limit += step.Within.Std() + step.For.Std()
		if step.Do != nil {
			limit += probesLimit(*step.Do)
		}
	}
	for _, in := range s.Injections() {
		f := in.Fault
		limit += f.Within.Std() + f.TimeToAct().Std() + optional(f.For) + optional(f.Grace) + probesLimit(slices.Concat(f.Inject, f.Restore)...)
	}
	return limit
}

func probesLimit(probes ...scenarios.Probe) (limit time.Duration) {
	for _, probe := range probes {
		repeat := cmp.Or(probe.Repeat, &scenarios.Repeat{Count: 1})
		limit += time.Duration(repeat.Count) * (probe.Timeout + repeat.Every).Std()
	}
	return limit
}

func optional(d *scenarios.Duration) time.Duration { return cmp.Or(d, new(scenarios.Duration)).Std() }

package evidence

import (
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A Scenario holds one scenario's rules, its records, and the judgement that follows from them.
type Scenario struct {
	Rules Rules `json:"rules"`
	// Experiment and Control are absent where they never ran.
	Experiment *Record `json:"experiment,omitempty"`
	Control    *Record `json:"control,omitempty"`
	// Streak is set where the experiment must pass more than once. Repeats are then its other records, none of which went worse.
	Streak    Streak    `json:"streak,omitzero"`
	Repeats   []Record  `json:"repeats,omitempty"`
	Judgement Judgement `json:"judgement"`
}

// A Streak is how many times in a row a scenario must pass.
type Streak struct {
	Times int `json:"times"`
	// After lists the runs whose failures call for that. It is empty where a person asked for it.
	After []string `json:"after,omitempty"`
}

// A Score counts the times that a scenario's experiment has passed and failed.
type Score struct {
	Passed int `json:"passed,omitempty"`
	Failed int `json:"failed,omitempty"`
}

// With counts one more verdict. An inconclusive one says nothing either way.
func (s Score) With(v verdict.Verdict) Score {
	switch v {
	case verdict.Passed:
		s.Passed++
	case verdict.Failed:
		s.Failed++
	}
	return s
}

// Rules are the part of the contract that judges one scenario. Probes stay out: they hold URLs and payloads.
type Rules struct {
	// Version is the RulesVersion that recorded them, and is absent for version 1. A record is always judged again by the
	// version that first judged it.
	Version    int    `json:"version,omitempty"`
	Name       string `json:"name"`
	Hypothesis string `json:"hypothesis"`
	Operation  string `json:"operation,omitempty"`
	// A scenario has a single Fault, or several Faults, or none.
	Fault  *FaultRules  `json:"fault,omitempty"`
	Faults []FaultRules `json:"faults,omitempty"`
	// Terminal maps each operation's alias to the CEL that ends it, which may be empty.
	Terminal map[string]string            `json:"terminal"`
	Steps    []StepRules                  `json:"steps"`
	Always   map[string]string            `json:"always,omitempty"`
	Expect   map[string]field.Expectation `json:"expect"`
	// Steady is how the operation must end without a fault. A control must reach it before its fault is injected.
	Steady   map[string]field.Expectation `json:"steady,omitempty"`
	Counters []string                     `json:"counters,omitempty"`
	Converge scenarios.Converge           `json:"converge"`
	// Violates is what the control must break. It is empty where there is no control.
	Violates []string `json:"violates,omitempty"`

	// OnlyInvariants accepts any end that the invariants do, however late it comes in the quiet period.
	OnlyInvariants bool `json:"only_invariants,omitempty"`

	Standing   *StandingRules       `json:"standing,omitempty"`
	Invariants map[string]Invariant `json:"invariants,omitempty"`
	// Recovered maps an operation's alias to the CEL that ends its time to recover, where it has one.
	Recovered map[string]string `json:"recovered,omitempty"`
	// Later lists the fields of do, inject and restore probes, which do not exist until those are answered.
	Later []string `json:"later,omitempty"`
	// Measured lists the fields of streams, which the harness counts itself.
	Measured []string `json:"measured,omitempty"`
}

// RulesVersion must be increased whenever the same rules and record would be judged differently.
const RulesVersion = 2

// Quiet is how long the system is watched for late effects after it has converged.
func (r Rules) Quiet() time.Duration {
	if r.Converge.Quiet == nil {
		return 0
	}
	return r.Converge.Quiet.Std()
}

// StandingRules are the exceptions to the checks that hold in every scenario.
type StandingRules struct {
	// Replaced lists the standing fields of which the contract has a check of its own.
	Replaced []string `json:"replaced,omitempty"`
	// Restarted names a workload once for each fault that may restart it.
	Restarted []string `json:"restarted,omitempty"`
}

// An Invariant is a CEL condition that must hold once the system has settled.
type Invariant struct {
	// Alias names the operation whose fields the condition reads.
	Alias     string `json:"alias,omitempty"`
	Condition string `json:"condition"`
}

// StepRules describe a step.
type StepRules struct {
	Kind scenarios.StepKind `json:"kind"`
	// Alias names the further operation that a start step begins.
	Alias string `json:"alias,omitempty"`
	// Fault is the ID of the one that an inject or a restore step is about.
	Fault string `json:"fault,omitempty"`
	// Condition and Time belong to wait and keep.
	Condition string             `json:"condition,omitempty"`
	Time      scenarios.Duration `json:"time,omitempty"`
}

// A Judgement is the result of applying the rules to an experiment and its control.
type Judgement struct {
	Verdict  verdict.Verdict  `json:"verdict"`
	Findings verdict.Findings `json:"findings,omitempty"`
	// Checks has want against got for every expectation and named check, met or not.
	Checks []Check `json:"checks,omitempty"`
	// Observed is the last observation.
	Observed field.Set `json:"observed,omitempty"`
	// FaultProved is whether the fault took effect, overlapped the operation, and was undone.
	FaultProved bool `json:"fault_proved,omitempty"`
	// Recovery is the time from the start of restoration until the system worked again.
	Recovery *Millis           `json:"recovery_ms,omitempty"`
	Control  *ControlJudgement `json:"control,omitempty"`
	// Score leaves the control out.
	Score Score `json:"score,omitzero"`
}

// Relevant leaves out what a control says of a scenario whose candidate failed, unless the environment cannot be trusted.
func (j Judgement) Relevant() verdict.Findings {
	return slices.DeleteFunc(slices.Clone(j.Findings), func(f verdict.Finding) bool {
		ofControl := f.Code == verdict.ControlDidNotFail || strings.HasPrefix(f.Check+" ", "control ") && f.Code.Verdict() != verdict.Failed
		return j.Verdict == verdict.Failed && ofControl && f.Code != verdict.RollbackFailed && f.Code != verdict.TargetChanged
	})
}

// A Check is want against got for one field or named check.
type Check struct {
	Name    string          `json:"name"`
	Want    string          `json:"want"`
	Got     string          `json:"got"`
	Verdict verdict.Verdict `json:"verdict"`
	By      Informant       `json:"by,omitempty"`
	// Since is when it was first seen wrong, where that was before the end.
	Since Millis `json:"since_ms,omitempty"`
}

// An Informant is whose word a check rests on.
type Informant string

// The informants.
const (
	ByHarness     Informant = "harness"
	ByApplication Informant = "application"
	ByBoth        Informant = "both"
)

// A ControlJudgement says which checks the control, a deliberately weakened build, violated.
type ControlJudgement struct {
	// Violated lists the named checks that were seen wrong under a proved fault.
	Violated []string `json:"violated"`
	Checks   []Check  `json:"checks,omitempty"`
}

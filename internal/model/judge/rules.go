// Package judge computes every verdict, from rules and recorded observations. It has no clock and no client, so
// a run and a later verifier get the same answer from the same record.
//
// RulesFor extracts the rules from a scenario, a Recorder writes the record, and a Trace joins the two. Experiment
// and Control judge one record, Scenario combines them, and Run judges the stages and the whole run.
package judge

import (
	"maps"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// RulesFor extracts from the contract the rules that judge one scenario. Nothing else derives rules from a scenario.
func RulesFor(p scenarios.Project, s scenarios.Scenario) evidence.Rules {
	rules := evidence.Rules{
		Version: evidence.RulesVersion, Name: s.Name, Hypothesis: s.Hypothesis, Always: s.Always, Converge: s.Converge,
		Terminal: map[string]string{}, Expect: map[string]field.Expectation{},
		Invariants: map[string]evidence.Invariant{}, Recovered: map[string]string{}, Hold: holdRules(s),
	}
	for alias, name := range Operations(s) {
		addOperation(&rules, alias, p.Operations[name])
	}
	slices.Sort(rules.Counters)
	for _, action := range s.Actions() {
		rules.Later = append(rules.Later, names(action.Fields)...)
	}
	for name, condition := range s.Invariants {
		rules.Invariants[name] = evidence.Invariant{Condition: condition}
	}
	rules.Steady = maps.Clone(rules.Expect)
	maps.Copy(rules.Expect, s.Expect)
	rules.Standing = standingRules(p, s, rules)
	if s.Control != nil {
		rules.Violates = s.Control.Violates
		expectStanding(&rules, p)
	}
	for _, step := range s.Steps {
		rules.Steps = append(rules.Steps, evidence.StepRules{
			Kind: step.Kind, Alias: step.As, Condition: step.Wait + step.Keep, Time: step.Within + step.For,
		})
	}
	if f := s.Fault; f != nil {
		rules.Fault = &evidence.FaultRules{Kind: f.Kind, Summary: f.Summary(), Gated: s.Gate != nil, Confirm: f.Confirm, Restored: f.Restored, Within: f.Within}
		if s.Gate != nil {
			rules.Fault.Until = s.Gate.Until
		}
	}
	return rules
}

func addOperation(rules *evidence.Rules, alias string, operation scenarios.Operation) {
	rules.Terminal[alias] = operation.Terminal
	if operation.Recovered != "" {
		rules.Recovered[alias] = operation.Recovered
	}
	// The harness's fields are shared, so only the scenario's own operation sets expectations for them.
	for name, want := range operation.Steady {
		if alias == "" || !field.IsHarness(name) {
			rules.Expect[field.Join(alias, name)] = want
		}
	}
	for name, condition := range operation.Invariants {
		if alias == "" || !slices.ContainsFunc(reads(condition), field.IsHarness) {
			rules.Invariants[field.Join(alias, name)] = evidence.Invariant{Alias: alias, Condition: condition}
		}
	}
	for _, name := range operation.Counters {
		rules.Counters = append(rules.Counters, field.Join(alias, name))
	}
}

// Operations maps each alias that the scenario starts to its operation's name.
func Operations(s scenarios.Scenario) map[string]string {
	operations := map[string]string{"": s.Operation}
	for _, step := range s.Steps {
		if step.As != "" {
			operations[step.As] = step.Start
		}
	}
	return operations
}

// Package judge computes every verdict, from rules and recorded observations. It has no clock and no client, so
// a run and a later verifier get the same answer from the same record.
//
// RulesFor extracts the rules from a scenario, a Recorder writes the record, and a Trace joins the two. Experiment
// and Control judge one record, Scenario combines them, and Run judges the stages and the whole run.
package judge

import (
	"maps"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// RulesFor extracts from the contract the rules that judge one scenario. Nothing else derives rules from a scenario.
func RulesFor(p scenarios.Project, s scenarios.Scenario) evidence.Rules {
	rules := evidence.Rules{
		Version: evidence.RulesVersion, Name: s.Name, Hypothesis: s.Hypothesis, Operation: s.Operation, Always: s.Always, Converge: s.Converge,
		Terminal: map[string]string{}, Expect: map[string]field.Expectation{},
		Invariants: map[string]evidence.Invariant{}, Recovered: map[string]string{},
	}
	for alias, name := range Operations(s) {
		addOperation(&rules, alias, p.Operations[name])
	}
	slices.Sort(rules.Counters)
	slices.Sort(rules.Measured)
	for _, action := range s.Actions() {
		rules.Later = append(rules.Later, names(action.Fields)...)
	}
	for name, condition := range s.Invariants {
		rules.Invariants[name] = evidence.Invariant{Condition: condition}
	}
	rules.Steady = maps.Clone(rules.Expect)
	if rules.OnlyInvariants = s.OnlyInvariants; s.OnlyInvariants {
		maps.DeleteFunc(rules.Expect, func(name string, want field.Expectation) bool { return !relaxesStanding(name, want) })
	}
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
	for _, in := range s.Injections() {
		addFault(&rules, in, s.Steps[in.Inject:in.Restore])
	}
	return rules
}

func addFault(rules *evidence.Rules, in scenarios.Injection, under []scenarios.Step) {
	f := in.Fault
	rule := evidence.FaultRules{ID: in.ID, Kind: f.Kind, Summary: f.Summary(), Confirm: f.Confirm, Restored: f.Restored, Within: f.Within, Hold: holdRules(*f, under)}
	if f.Target.Name != "" {
		rule.Target = f.Target.String()
	}
	if in.Gate != nil {
		rule.Gated, rule.Until = true, in.Gate.Until
	}
	if in.ID == "" {
		rules.Fault = &rule
		return
	}
	rules.Faults = append(rules.Faults, rule)
	rules.Steps[in.Inject].Fault, rules.Steps[in.Restore].Fault = in.ID, in.ID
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
	for _, probe := range operation.Start {
		for name := range probe.Fields {
			if probe.Repeat != nil {
				rules.Measured = append(rules.Measured, field.Join(alias, name))
			}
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

// questions lists the conditions that may be asked of any observation.
func questions(rules evidence.Rules) (all []question) {
	for _, alias := range names(rules.Terminal) {
		all = append(all, question{alias, rules.Terminal[alias]}, question{alias, rules.Recovered[alias]})
	}
	for _, name := range names(rules.Always) {
		all = append(all, question{condition: rules.Always[name]})
	}
	for _, step := range rules.Steps {
		all = append(all, question{condition: step.Condition})
	}
	for _, f := range rules.AllFaults() {
		all = append(all, question{condition: f.Until}, question{condition: f.Confirm}, question{condition: f.Restored})
	}
	return slices.DeleteFunc(all, func(q question) bool { return q.condition == "" })
}

// invariants lists the conditions that are asked only of a system at rest.
func invariants(rules evidence.Rules) (all []question) {
	for _, name := range names(rules.Invariants) {
		all = append(all, question{rules.Invariants[name].Alias, rules.Invariants[name].Condition})
	}
	return all
}

// Mentions lists the fields that the rules read, and the string literals that they contain.
func Mentions(rules evidence.Rules) (fields, texts []string) {
	for _, q := range slices.Concat(questions(rules), invariants(rules)) {
		if e, err := expr.Compile(q.condition); err == nil {
			texts = append(texts, e.Strings()...)
			for _, path := range q.qualify(e.Reads()) {
				fields = append(fields, strings.TrimPrefix(path, field.Before+"."))
			}
		}
	}
	for _, expectations := range []map[string]field.Expectation{rules.Expect, rules.Steady} {
		for name, want := range expectations {
			fields = append(fields, name)
			written, _ := field.Of(want)
			written.MapStrings(func(s string) string { texts = append(texts, s); return s })
		}
	}
	return fields, texts
}

// Watches reports whether the judge reads one of the harness's fields even where no rule names it.
func Watches(rules evidence.Rules, name string) bool {
	_, ofStream := field.ParseStream(name)
	return strings.HasSuffix(name, ".starting") || field.IsStanding(name) || ofStream != "" ||
		name == field.GateHolding && slices.ContainsFunc(rules.AllFaults(), func(f evidence.FaultRules) bool { return f.Gated })
}

func isBefore(path string) bool { return strings.HasPrefix(path, field.Before+".") }

// BeforeUnknown lists the fields that the rules read as before.FIELD and that the newest observation lacks. It separates
// those that a condition needs from those that it guards with has().
func (t Trace) BeforeUnknown() (needed, guarded []string) {
	lacking := func(paths []string) (names []string) {
		for _, path := range paths {
			if isBefore(path) {
				names = append(names, strings.TrimPrefix(path, field.Before+"."))
			}
		}
		// Waiting is pointless for a field that only a later step produces.
		return slices.DeleteFunc(missing(t.Latest(), names), func(name string) bool {
			alias, _, _ := strings.Cut(name, ".")
			if _, further := t.rules.Terminal[alias]; !further {
				alias = ""
			}
			return field.Touches(name, t.rules.Later...) || !slices.Contains(t.started(t.seen.last()), alias)
		})
	}
	for _, q := range slices.Concat(questions(t.rules), invariants(t.rules)) {
		needed = append(needed, lacking(q.qualify(needs(q.condition)))...)
		guarded = append(guarded, lacking(q.qualify(reads(q.condition)))...)
	}
	return needed, guarded
}

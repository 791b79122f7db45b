package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// standingRules finds the standing checks that the contract replaces, by naming their field in steady,
// expect or always.
func standingRules(p scenarios.Project, s scenarios.Scenario, rules evidence.Rules) *evidence.StandingRules {
	named := names(rules.Expect)
	for _, condition := range rules.Always {
		named = append(named, reads(condition)...)
	}
	var replaced []string
	for _, name := range named {
		if workload, figure := field.ParseWorkload(name); figure == field.Ready {
			replaced = append(replaced, field.OfWorkload(workload, field.Unready))
		} else if field.IsStanding(name) {
			replaced = append(replaced, name)
		}
	}
	for total, figure := range map[string]string{field.WorkerRestarts: field.Restarts, field.OOMEvents: field.OOMEvents, field.ReadyWorkers: field.Unready} {
		for _, worker := range p.Workers {
			if slices.Contains(named, total) {
				replaced = append(replaced, field.OfWorkload(worker.Name, figure))
			}
		}
	}
	replaced = slices.Concat(replaced, replacedDuplicates(p, named), replacedErrors(p, s, named))
	standing := &evidence.StandingRules{Replaced: slices.Compact(slices.Sorted(slices.Values(replaced)))}
	for _, in := range s.Injections() {
		if in.Fault.Kind.Traits().Restarts {
			standing.Restarted = append(standing.Restarted, in.Fault.Target.Name)
		}
	}
	return standing
}

// replacedDuplicates lists the duplicate counts that need no standing check. Normally the total is checked and each
// witness's count is not. If some witnesses are exempt, the others are checked one by one instead.
func replacedDuplicates(p scenarios.Project, named []string) []string {
	var each, exempt []string
	for name, witness := range p.Witnesses {
		duplicates := field.OfWitness(name, field.Duplicates)
		each = append(each, duplicates)
		if slices.Contains(named, duplicates) || identifiesByKey(witness) {
			exempt = append(exempt, duplicates)
		}
	}
	if len(exempt) == 0 || slices.Contains(named, field.DuplicateCalls) {
		return each
	}
	return append(exempt, field.DuplicateCalls)
}

// identifiesByKey reports whether every call that has an effect is identified by an idempotency key.
func identifiesByKey(w scenarios.Witness) bool {
	var keyed, other bool
	for _, r := range w.AllRoutes() {
		if identity := cmp.Or(r.Identity, w.Identity); identity != "" && r.HasEffect("POST") {
			isKey := slices.ContainsFunc(reads(identity), isIdempotencyKey)
			keyed, other = keyed || isKey, other || !isKey
		}
	}
	return keyed && !other
}

// isIdempotencyKey recognises an identity under which a repeated call is a safe retry, because a provider acts once per
// key.
func isIdempotencyKey(path string) bool {
	return strings.Contains(strings.ToLower(path), "idempotency")
}

// relaxesStanding reports whether an expectation allows what a standing check would not.
func relaxesStanding(name string, want field.Expectation) bool {
	_, ofStream := field.ParseStream(name)
	return (field.IsStanding(name) || slices.Contains(field.StandingTotals, name)) && ofStream == "" && !want.Exceeded(field.Int(1))
}

// replacedErrors lists the streams that have a named field which reads their errors. Where only invariants judge, that is
// all of them: a client that was told of an error has been promised nothing.
func replacedErrors(p scenarios.Project, s scenarios.Scenario, named []string) (replaced []string) {
	for alias, operation := range Operations(s) {
		for i, probe := range p.Operations[operation].Start {
			if probe.Repeat != nil && s.OnlyInvariants {
				replaced = append(replaced, field.OfStream(alias, i+1, field.Errors))
			}
			for name, source := range probe.Fields {
				if probe.Repeat != nil && field.Touches(field.Join(alias, name), named...) && slices.Contains(reads(source), field.Errors) {
					replaced = append(replaced, field.OfStream(alias, i+1, field.Errors))
				}
			}
		}
	}
	return replaced
}

// expectStanding turns each standing check that a control names into an explicit expectation, which it can then violate.
func expectStanding(rules *evidence.Rules, p scenarios.Project) {
	for _, name := range rules.Violates {
		if _, written := rules.Expect[name]; written || !slices.Contains(field.StandingTotals, name) {
			continue
		}
		rules.Expect[name], rules.Steady[name] = atMost(0), atMost(0)
		switch name {
		case field.WorkerRestarts:
			allowed := 0
			for _, worker := range p.Workers {
				allowed += restartsOf(worker.Name, rules.Standing)
			}
			rules.Expect[name] = atMost(allowed)
		case field.DuplicateCalls:
			rules.Standing.Replaced = append(rules.Standing.Replaced, name)
		}
	}
}

// standing returns the upper limit of each field in the record that has a standing check.
func (t Trace) standing() map[string]field.Expectation {
	wants, rules := map[string]field.Expectation{}, t.rules.Standing
	last := t.seen.newest().state.Last
	for name := range last {
		if rules == nil || !field.IsStanding(name) || slices.Contains(rules.Replaced, name) {
			continue
		}
		var allowed float64
		if workload, figure := field.ParseWorkload(name); figure == field.Restarts {
			// An OOM kill that the contract allows restarts its container.
			if kills := field.OfWorkload(workload, field.OOMEvents); slices.Contains(rules.Replaced, kills) {
				allowed, _ = last[kills].Number()
			}
			allowed += float64(restartsOf(workload, rules))
		}
		wants[name] = atMost(int(allowed))
	}
	return wants
}

// restartsOf counts the faults that may restart a workload.
func restartsOf(workload string, rules *evidence.StandingRules) int {
	return len(slices.DeleteFunc(slices.Clone(rules.Restarted), func(name string) bool { return name != workload }))
}

func atMost(n int) field.Expectation {
	if n == 0 {
		return field.Expectation{Equals: new(field.Int(0))}
	}
	return field.Expectation{Max: new(field.Int(n))}
}

// standingChecks is the name of the one check that stands for all that held.
const standingChecks = "standing checks"

// standingChecks returns the standing checks that are not met, or one summary check if all of them are.
func (t Trace) standingChecks(final bool) (checks []check) {
	wants := t.standing()
	for _, name := range names(wants) {
		if c, answered := t.expect(name, wants[name], t.since(evidence.Begun), final); answered && c.code != "" {
			c.detail = "a standing check, which holds unless the contract has one of its own"
			checks = append(checks, c)
		}
	}
	if len(checks) == 0 && len(wants) > 0 && final {
		return []check{{name: standingChecks, want: "no restart, OOM kill, unready pod, duplicate call, early retry, pending callback or stream error beyond what the contract names", got: "held"}}
	}
	return checks
}

// unready reports whether a workload that must be ready is not, or a callback is pending, or that is unknown.
func (t Trace) unready(s snapshot) bool {
	for name, want := range t.standing() {
		if !field.IsCumulative(name) && !want.Holds(s.fields[name]) {
			return true
		}
	}
	return false
}

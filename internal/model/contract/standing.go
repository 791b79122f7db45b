package contract

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// Standing checks and defaults apply until a contract overrides them, so a new key is compared with what it overrides.

// standing returns the built-in expectation for a field that the contract does not name.
func standing(terms Terms, parts []string) (field.Expectation, bool) {
	name := parts[len(parts)-1]
	if !field.IsStanding(name) && !slices.Contains(field.StandingTotals, name) {
		return field.Expectation{}, false
	}
	if n := restarts(terms, parts[1]); parts[0] == ofScenario && n > 0 && (name == field.WorkerRestarts || strings.HasSuffix(name, "."+field.Restarts)) {
		return field.Expectation{Max: new(field.Int(n))}, true
	}
	return field.Expectation{Equals: new(field.Int(0))}, true
}

// restarts counts a scenario's injections that may restart their victim.
func restarts(terms Terms, scenario string) (n int) {
	kinds := []string{terms[key(ofScenario, scenario, "fault", "kind")]}
	for term, fault := range terms {
		if matches(strings.Split(term, separator), "scenario "+scenario+" steps * inject") {
			kinds = append(kinds, terms[key(ofScenario, scenario, "faults", fault, "kind")])
		}
	}
	return len(slices.DeleteFunc(kinds, func(kind string) bool { return !scenarios.FaultKind(kind).Traits().Restarts }))
}

// loosensStanding reports whether a new always check replaces a standing one, and allows what that forbade.
func loosensStanding(condition string) bool {
	e, err := expr.Compile(condition)
	return err == nil && slices.ContainsFunc(e.Reads(), func(name string) bool {
		holds, err := e.Holds(field.Set{name: field.Int(1)})
		return field.IsReadiness(name) || (field.IsStanding(name) || slices.Contains(field.StandingTotals, name)) && (holds || err != nil)
	})
}

// overDefault gives the effect of adding or removing a key whose absence means a default.
func (d differ) overDefault(verb, at string) (Effect, bool) {
	parts, value := strings.Split(at, separator), d.old[at]+d.now[at]
	var usual string
	switch {
	case verb == added && matches(parts, "scenario * always *") && loosensStanding(value):
		return Weaker, true
	case verb == added && matches(parts, "scenario * steps *") && d.now[at+separator+"keep"] != "":
		return d.effectOfKeep(parts), true
	case matches(parts, "… routes * effect"):
		return effect((verb == added) == (value == "false")), true
	case matches(parts, "… converge quiet"):
		usual = scenarios.DefaultQuiet.String()
	case matches(parts, "scenario * fault for"):
		usual = scenarios.DefaultFor.String()
	default:
		return Unclear, false
	}
	if verb == added {
		return effectOfAmount(parts, usual, value), true
	}
	return effectOfAmount(parts, value, usual), true
}

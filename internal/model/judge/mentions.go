package judge

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
)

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
	if f := rules.Fault; f != nil {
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
		name == field.GateHolding && rules.Fault != nil && rules.Fault.Gated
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

package judge

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// before is the observation at the moment of injection.
func (t Trace) before() snapshot { return t.between(evidence.Begun, evidence.Injecting).last() }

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

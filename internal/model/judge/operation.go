package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// started lists the aliases of the operations that have been started.
func (t Trace) started(s snapshot) []string {
	return slices.DeleteFunc(names(t.rules.Terminal), func(alias string) bool {
		_, known := s.fields[field.Starting(alias)]
		return !known
	})
}

// answered reports whether an operation's start probes have all been answered.
func answered(alias string, s snapshot) bool {
	return s.fields[field.Starting(alias)].Equal(field.Bool(false))
}

func (t Trace) ended(alias string, s snapshot) truth {
	switch {
	case !answered(alias, s):
		return no
	case t.rules.Terminal[alias] == "":
		return yes
	}
	return s.ask(question{alias, t.rules.Terminal[alias]}).truth
}

// terminal is whether every started operation has ended. It is unknown while none has started.
func (t Trace) terminal(s snapshot) truth {
	var truths []truth
	for _, alias := range t.started(s) {
		truths = append(truths, t.ended(alias, s))
	}
	if slices.Contains(truths, no) {
		return no
	} else if len(truths) == 0 || slices.Contains(truths, unknown) {
		return unknown
	}
	return yes
}

// endsOn reports whether some operation's terminal condition reads a field.
func (t Trace) endsOn(name string) bool {
	return slices.ContainsFunc(names(t.rules.Terminal), func(alias string) bool {
		return field.Touches(name, question{alias: alias}.qualify(reads(t.rules.Terminal[alias]))...)
	})
}

// reopened reports an operation whose terminal state changed after it had ended. Only a do step may cause that.
func (t Trace) reopened() verdict.Findings {
	var findings verdict.Findings
	for _, alias := range t.started(t.seen.newest()) {
		condition := t.rules.Terminal[alias]
		var end snapshot
		for _, s := range t.since(evidence.Begun) {
			state := t.ended(alias, s)
			if state == unknown || state == no && end.fields == nil {
				continue
			}
			was, is := view(alias, end.fields), view(alias, s.fields)
			if end.fields != nil && !t.acted(end.Phase, s.Phase) && (state == no || !sameStrings(condition, was, is)) {
				findings = append(findings, verdict.Finding{
					Code: verdict.ContractViolated, Check: field.Join(alias, "terminal"),
					Want: inputs(condition, was), Got: inputs(condition, is), Detail: "it changed after the operation had ended",
				})
				break
			}
			// The end is dated from when it was first seen, since an action's effect may take a while to show.
			if state == no {
				end = snapshot{}
			} else if end.fields == nil || !sameStrings(condition, was, is) {
				end = s
			}
		}
	}
	return findings
}

// sameStrings compares only the strings that a condition reads, because a count may keep growing after the end.
func sameStrings(condition string, a, b field.Set) bool {
	return !slices.ContainsFunc(reads(condition), func(name string) bool {
		_, isString := a[name].Native().(string)
		now, known := b[name]
		return isString && known && !now.Equal(a[name])
	})
}

// acted reports whether a do step began after one phase, and no later than another.
func (t Trace) acted(after, until int) bool {
	for i, step := range t.rules.Steps {
		if _, begun := t.record.Find(evidence.StepBegun, i+1); step.Kind == scenarios.StepDo && after < begun && begun <= until {
			return true
		}
	}
	return false
}

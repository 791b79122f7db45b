package judge

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A snapshot is the full state at one observation. The record itself stores only what changed.
type snapshot struct {
	evidence.Observation
	// sampled holds the recorded values. fields adds the before values to them, and omits counters that were reset.
	sampled, fields field.Set
	state           evidence.State
	// counters holds each counter's last value in this pass, and resetCounters names those that have decreased in it.
	counters      field.Set
	resetCounters []string

	version1 bool
	// answers caches evaluated conditions, which a running experiment asks again after every sample.
	answers *sync.Map
}

// present leaves the before values out of the fields.
func (s snapshot) present() field.Set {
	present := maps.Clone(s.fields)
	maps.DeleteFunc(present, func(name string, _ field.Value) bool { return isBefore(name) })
	return present
}

type truth int

const (
	unknown truth = iota
	no
	yes
)

// A question is a condition, and the alias of the operation whose field names it uses.
type question struct{ alias, condition string }

// qualify prefixes paths with the operation's alias, as the record names them.
func (q question) qualify(paths []string) (qualified []string) {
	for _, path := range paths {
		name, before := strings.CutPrefix(path, field.Before+".")
		if !field.IsHarness(name) {
			name = field.Join(q.alias, name)
		}
		if before {
			name = field.Join(field.Before, name)
		}
		qualified = append(qualified, name)
	}
	return qualified
}

type answer struct {
	truth truth
	// misuse explains an unknown truth that is caused by a mistake in the contract.
	misuse expr.Misuse
}

func (s snapshot) holds(condition string) truth { return s.ask(question{condition: condition}).truth }

func (s snapshot) ask(q question) answer {
	if s.answers == nil {
		return s.evaluate(q)
	}
	if known, ok := s.answers.Load(q); ok {
		return known.(answer)
	}
	a := s.evaluate(q)
	s.answers.Store(q, a)
	return a
}

func (s snapshot) evaluate(q question) answer {
	e, err := expr.CompileCondition(q.condition)
	fields := view(q.alias, s.fields)
	// In a partial observation, has() would take a pending field for a missing one.
	if err != nil || s.Partial && len(missing(fields, e.Reads())) > 0 {
		return answer{}
	}
	if s.version1 {
		e = e.Version1()
	}
	switch holds, err := e.Holds(fields); {
	case err != nil:
		misuse, _ := errors.AsType[expr.Misuse](err)
		return answer{misuse: misuse}
	case holds:
		return answer{truth: yes}
	}
	return answer{truth: no}
}

// view strips an operation's alias from its fields, so that its own conditions can read them.
func view(alias string, fields field.Set) field.Set {
	if alias == "" {
		return fields
	}
	own := field.Set{}
	for name, value := range fields {
		if short, ok := strings.CutPrefix(name, alias+"."); ok || field.IsHarness(name) {
			own[short] = value
		} else if short, ok := strings.CutPrefix(name, field.Before+"."+alias+"."); ok {
			own[field.Join(field.Before, short)] = value
		}
	}
	return own
}

// reads lists the paths that a condition reads.
func reads(condition string) []string {
	e, err := expr.Compile(condition)
	if err != nil {
		return nil
	}
	return e.Reads()
}

// needs is reads without the paths that the condition guards with has().
func needs(condition string) []string {
	e, err := expr.Compile(condition)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.Reads()), func(path string) bool { return field.Touches(path, e.Guarded()...) })
}

// missing lists the paths that no known field gives.
func missing(fields field.Set, paths []string) []string {
	known := names(fields)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return field.Touches(path, known...) })
}

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// inputs formats the values that a condition reads, for the got of a check.
func inputs(condition string, fields field.Set) string {
	var parts []string
	for _, path := range reads(condition) {
		got := "unknown"
		if value, known := fields[path]; known {
			got = abbreviate(value)
		} else if value, err := expr.Eval(path, fields); err == nil {
			got = abbreviate(value)
		}
		parts = append(parts, path+" = "+got)
	}
	return strings.Join(parts, ", ")
}

// abbreviate keeps a finding small enough for a message and for workflow history. The record has the whole value.
func abbreviate(value field.Value) string { return redact.Shorten(value.String(), 120) }

// dropResetCounters makes a counter unknown once it has gone down. It was reset, and what it had counted is lost.
func (s *snapshot) dropResetCounters(counters []string) {
	s.counters = s.counters.With("", nil)
	for _, name := range counters {
		if now, known := s.fields[name]; known && !slices.Contains(s.resetCounters, name) {
			last, counted := s.counters[name]
			if !counted {
				last = field.Int(0)
			}
			if order, _ := now.Compare(last); order < 0 {
				s.resetCounters = append(slices.Clip(s.resetCounters), name)
			}
			s.counters[name] = now
		}
	}
	for _, name := range s.resetCounters {
		delete(s.fields, name)
	}
}

// resets reports each counter that the rules read and that was reset.
func (t Trace) resets() (findings verdict.Findings) {
	resetCounters := t.since(evidence.Begun).newest().resetCounters
	if len(resetCounters) == 0 {
		return nil
	}
	mentioned, _ := Mentions(t.rules)
	for _, name := range resetCounters {
		if field.Touches(name, mentioned...) {
			findings = append(findings, verdict.Finding{Code: verdict.CounterReset, Check: name, Detail: "the counter fell, so what it counted is unknown"})
		}
	}
	return findings
}

func (t Trace) cumulative(name string) bool {
	return field.IsCumulative(name) || slices.Contains(t.rules.Counters, name)
}

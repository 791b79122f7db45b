package judge

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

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

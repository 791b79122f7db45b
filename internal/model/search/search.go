// Package search decides which faults to try on an application, from the traffic of its trials alone. It has no clock,
// and draws only on its seed: the same seed and the same results give the same plan.
//
// point.go learns the exchanges at which a fault can be placed, and move.go lists what can be done at one. plan.go
// orders the trials, cause.go shrinks and repeats those that broke, and scenario.go writes any of them out.
package search

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// Options are what the person who starts a search chooses.
type Options struct {
	// Operations are those of the project's bounds by default.
	Operations []string `json:"operations,omitempty"`
	// Trials is the most that try something new, or 0 for as many as a search may have.
	Trials int `json:"trials,omitempty"`
	// Seed is 0 until one has been drawn.
	Seed int `json:"seed,omitempty"`
	// First ends the search at its first finding.
	First bool `json:"first,omitempty"`
	// Unguided tries the same faults in random order, as a baseline.
	Unguided bool `json:"unguided,omitempty"`
}

// A Search is all that has been planned and learnt. It quotes the application, so it stays on the run's machine.
type Search struct {
	Options `json:"options"`
	Bounds  scenarios.Explore `json:"bounds"`
	// Kinds and Points only grow, so their places identify them.
	Kinds  []Kind  `json:"kinds,omitempty"`
	Points []Point `json:"points,omitempty"`
	// Habits holds, by operation, how it goes unharmed.
	Habits map[string]*habit `json:"habits"`
	// Trials are numbered from 1.
	Trials []Trial `json:"trials"`
}

// A Trial is planned once, and recorded once.
type Trial struct {
	evidence.Trial
	// Cause is the number of the first trial that broke as this one did, or that this one is to shrink or repeat.
	Cause int `json:"cause,omitempty"`
	// Original is the number of the trial that a repeat repeats.
	Original int `json:"original,omitempty"`
}

// passes is how often each operation runs unharmed. What differs between those is no point.
const passes = 3

// New plans the unharmed passes.
func New(bounds scenarios.Explore, options Options) *Search {
	if len(options.Operations) > 0 {
		bounds.Operations = options.Operations
	}
	s := &Search{Options: options, Bounds: bounds, Habits: map[string]*habit{}}
	for _, operation := range slices.Compact(slices.Sorted(slices.Values(bounds.Operations))) {
		s.Habits[operation] = &habit{}
		for range passes {
			s.add(Trial{Trial: evidence.Trial{Purpose: evidence.Learn, Operation: operation}})
		}
	}
	return s
}

func (s *Search) add(t Trial) {
	t.Number = len(s.Trials) + 1
	s.Trials = append(s.Trials, t)
}

// Trial returns the one with a number.
func (s *Search) Trial(number int) *Trial { return &s.Trials[number-1] }

// Record takes a trial's result and its traffic. A second result for the same trial changes nothing.
func (s *Search) Record(ended evidence.Trial, record traffic.Record) {
	t := s.Trial(ended.Number)
	if t.Result != "" {
		return
	}
	t.Trial = ended
	switch {
	case t.Purpose == evidence.Learn:
		s.learn(*t, record)
	case t.Purpose == evidence.Repeat:
	case t.Result == evidence.Broke:
		t.Cause = s.causeOf(*t)
	case t.Result == evidence.Held && len(t.Faults) < s.Bounds.Depth:
		s.learnRecovery(*t, record)
	}
}

// Plan adds the trials that are due: first those that follow from a failure, and then up to room that try something new.
func (s *Search) Plan(room int) {
	if s.Halted() || s.Satisfied() {
		return
	}
	before := len(s.Trials)
	for _, c := range s.causes() {
		s.confirm(c)
	}
	room -= len(s.Trials) - before
	if s.First && slices.ContainsFunc(s.causes(), func(c cause) bool { return !c.refuted() }) {
		return
	}
	s.tryMore(room)
}

// Satisfied reports whether a search for the first finding has it, so that the trials which still run are of no use.
func (s *Search) Satisfied() bool {
	return s.First && slices.ContainsFunc(s.causes(), func(c cause) bool { return c.reproduced() > 0 && !slices.ContainsFunc(c.repeats, isOpen) })
}

// Halted reports whether no further trial may begin, because the system fails unharmed or a fault may still be in place.
func (s *Search) Halted() bool {
	return s.failedUnharmed() != nil || slices.ContainsFunc(s.Trials, func(t Trial) bool { return slices.Contains(t.Codes, verdict.RollbackFailed) })
}

func (s *Search) where(is func(Trial) bool) []Trial {
	return slices.DeleteFunc(slices.Clone(s.Trials), func(t Trial) bool { return !is(t) })
}

func isOpen(t Trial) bool { return t.Result == "" }

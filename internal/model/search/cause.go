package search

import (
	"cmp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

// A cause gathers the trials that broke the same check of the same operation.
type cause struct {
	// number is that of the first one to end.
	number                  int
	broke, shrinks, repeats []Trial
}

const (
	// repeatsAtOnce are always run. More follow until one breaks, up to mostRepeats.
	repeatsAtOnce = 3
	mostRepeats   = 9
	mostShrinks   = 4
)

func overlap(a, b Trial) bool {
	return a.Operation == b.Operation && slices.ContainsFunc(a.Violated, func(name string) bool { return slices.Contains(b.Violated, name) })
}

func (s *Search) causeOf(t Trial) int {
	for _, other := range s.Trials {
		if other.Cause == other.Number && overlap(t, other) {
			return other.Number
		}
	}
	return t.Number
}

func (s *Search) causes() (all []cause) {
	for _, first := range s.where(func(t Trial) bool { return t.Cause == t.Number }) {
		c := cause{number: first.Number}
		for _, t := range s.where(func(t Trial) bool { return t.Cause == first.Number }) {
			if t.Purpose == evidence.Shrink && t.Number != first.Number {
				c.shrinks = append(c.shrinks, t)
			}
			if t.Purpose == evidence.Repeat {
				c.repeats = append(c.repeats, t)
			} else if t.Result == evidence.Broke {
				c.broke = append(c.broke, t)
			}
		}
		all = append(all, c)
	}
	return all
}

func (c cause) trial(number int) Trial {
	return c.broke[slices.IndexFunc(c.broke, func(t Trial) bool { return t.Number == number })]
}

// smallest is the proved trial with the fewest and mildest faults that breaks all that the first one did. It is settled
// once it is repeated.
func (c cause) smallest() Trial {
	if len(c.repeats) > 0 {
		return c.trial(c.repeats[0].Original)
	}
	first := c.trial(c.number)
	choice := slices.DeleteFunc(slices.Clone(c.broke), func(t Trial) bool {
		return !t.Proved || slices.ContainsFunc(first.Violated, func(name string) bool { return !slices.Contains(t.Violated, name) })
	})
	if len(choice) == 0 {
		return first
	}
	return slices.MinFunc(choice, func(a, b Trial) int {
		return cmp.Or(len(a.Faults)-len(b.Faults), mildness(keyOf(a.Faults).Move)-mildness(keyOf(b.Faults).Move))
	})
}

func (c cause) reproduced() (n int) {
	for _, t := range c.repeats {
		if t.Result == evidence.Broke && t.Proved && overlap(t, c.smallest()) {
			n++
		}
	}
	return n
}

// refuted reports whether all of the repeats have ended, and none broke.
func (c cause) refuted() bool {
	return len(c.repeats) >= mostRepeats && !slices.ContainsFunc(c.repeats, isOpen) && c.reproduced() == 0
}

// confirm takes a cause one step on: it is shrunk once, and then repeated.
func (s *Search) confirm(c cause) {
	if slices.ContainsFunc(slices.Concat(c.shrinks, c.repeats), isOpen) || c.reproduced() > 0 || c.refuted() {
		return
	}
	smallest := c.smallest()
	if len(c.repeats) == 0 && slices.ContainsFunc(s.where(isOpen), func(t Trial) bool { return t.Purpose == evidence.Try && s.isSmaller(t.Faults, smallest) }) {
		return
	}
	if smaller := s.smallerThan(smallest); len(c.shrinks)+len(c.repeats) == 0 && len(smaller) > 0 {
		for _, faults := range smaller {
			s.plan(Trial{Cause: c.number}, evidence.Shrink, faults)
		}
		return
	}
	for range repeatsAtOnce {
		s.plan(Trial{Cause: c.number, Original: smallest.Number}, evidence.Repeat, smallest.Faults)
	}
}

// isSmaller reports whether some faults are a trial's last one alone, or a milder move at its point. Its first fault alone
// is known to hold.
func (s *Search) isSmaller(faults []evidence.Placement, t Trial) bool {
	f, last := keyOf(faults), keyOf(t.Faults)
	p := s.Points[f.Point]
	fewer := len(faults) < len(t.Faults) && f.Move == last.Move && p.Operation == t.Operation && p.Kind == s.Points[last.Point].Kind
	return fewer || f.Point == last.Point && mildness(f.Move) < mildness(last.Move)
}

// smallerThan lists a few that have not been tried.
func (s *Search) smallerThan(t Trial) (all [][]evidence.Placement) {
	done := s.done()
	for _, c := range s.candidates() {
		if s.isSmaller(c.faults, t) && !done[keyOf(c.faults)] && len(all) < mostShrinks {
			all = append(all, c.faults)
		}
	}
	return all
}

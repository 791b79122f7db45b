package search

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/scenarios"
)

// A candidate is some faults that a trial could have. The last is the new one.
type candidate struct {
	faults []evidence.Placement
	// worth is what it promises if nothing like it has been tried.
	worth float64
}

func (s *Search) candidates() (all []candidate) {
	for number, p := range s.Points {
		for _, m := range s.movesAt(p) {
			c := candidate{faults: []evidence.Placement{{Point: number, Move: m.name}}}
			if p.After != nil {
				c.faults = slices.Insert(c.faults, 0, *p.After)
			}
			if c.worth = s.draw(c.faults); !s.Unguided {
				c.worth = s.promise(keyOf(c.faults)) * (0.85 + 0.3*c.worth)
			}
			all = append(all, c)
		}
	}
	return all
}

// draw gives some faults a number from 0 to 1. It depends on the seed, and not on the order in which they became known.
func (s *Search) draw(faults []evidence.Placement) float64 {
	hash := fnv.New64a()
	s.identify(hash, faults)
	return rand.New(rand.NewPCG(uint64(s.Seed), hash.Sum64())).Float64()
}

// identify writes what makes some faults the same in any search, where the numbers of their points differ.
func (s *Search) identify(to io.Writer, faults []evidence.Placement) {
	for _, f := range faults {
		p := s.Points[f.Point]
		fmt.Fprintln(to, p.Operation, s.Kinds[p.Kind], p.Call, f.Move)
	}
}

func (s *Search) promise(f evidence.Placement) float64 {
	p := s.Points[f.Point]
	worth := s.Kinds[p.Kind].suspicion()
	if p.After != nil {
		// Recovery rebuilds its state from what it reads. It is as suspicious as the fault that it recovers from.
		worth = max(worth, 2) * s.promise(*p.After) / 6
	} else if p.NearEffect {
		worth *= 1.5
	}
	return worth * moveNamed(f.Move).promise
}

// A likeness is one respect in which two trials are alike. Each leaves some of its fields empty.
type likeness struct {
	depth, kind    int
	from, to, move string
}

// likenesses are the same move at the same kind, the same move on the same link, and any move at the same kind.
func (s *Search) likenesses(faults []evidence.Placement) [3]likeness {
	f, depth := keyOf(faults), len(faults)
	kind := s.Points[f.Point].Kind
	return [3]likeness{{depth: depth, kind: kind, move: f.Move}, {depth, none, s.Kinds[kind].From, s.Kinds[kind].To, f.Move}, {depth: depth, kind: kind}}
}

// tryMore plans the most promising candidates. Each trial lowers the worth of those that are like it, so a short search is broad.
func (s *Search) tryMore(room int) {
	tries := s.where(func(t Trial) bool { return t.Purpose == evidence.Try })
	room = min(room, cmp.Or(s.Options.Trials, scenarios.MaxTrials)-len(tries))
	// An operation that was learnt first must not use up the budget.
	if room <= 0 || slices.ContainsFunc(s.Trials, func(t Trial) bool { return t.Purpose == evidence.Learn && isOpen(t) }) {
		return
	}
	alike := map[likeness]float64{}
	note := func(faults []evidence.Placement) {
		for _, l := range s.likenesses(faults) {
			alike[l]++
		}
	}
	for _, t := range tries {
		note(t.Faults)
	}
	worthNow := func(c candidate) float64 {
		if l := s.likenesses(c.faults); !s.Unguided {
			return c.worth / ((1 + 1.5*alike[l[0]]) * (1 + 0.3*alike[l[1]]) * (1 + 0.1*alike[l[2]]))
		}
		return c.worth
	}
	done := s.done()
	open := slices.DeleteFunc(s.candidates(), func(c candidate) bool { return done[keyOf(c.faults)] })
	for ; room > 0 && len(open) > 0; room-- {
		best := slices.MaxFunc(open, func(a, b candidate) int { return cmp.Compare(worthNow(a), worthNow(b)) })
		open = slices.DeleteFunc(open, func(c candidate) bool { return slices.Equal(c.faults, best.faults) })
		note(best.faults)
		s.plan(Trial{}, evidence.Try, best.faults)
	}
}

func (s *Search) plan(t Trial, purpose evidence.Purpose, faults []evidence.Placement) {
	t.Trial = evidence.Trial{Purpose: purpose, Operation: s.Points[faults[0].Point].Operation, Faults: faults}
	s.add(t)
}

// keyOf identifies a trial's faults, since a point of recovery implies the fault before it.
func keyOf(faults []evidence.Placement) evidence.Placement { return faults[len(faults)-1] }

// done holds the faults that need no further trial. One whose trial was unclear gets a second.
func (s *Search) done() map[evidence.Placement]bool {
	done := map[evidence.Placement]bool{}
	for _, t := range s.Trials {
		if len(t.Faults) > 0 {
			_, before := done[keyOf(t.Faults)]
			done[keyOf(t.Faults)] = before || t.Result != evidence.Unclear
		}
	}
	return done
}

package search

import (
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// An Account is a search as evidence has it, less the records of the trials that it names.
type Account struct {
	evidence.Search
	// Shown holds the trial that stands for each finding, and Failed the unharmed pass that failed, if one did.
	Shown  []evidence.Trial
	Failed *evidence.Trial
}

// Account leaves out the trials that did not run to their end, and the points of recovery that had none.
func (s *Search) Account() Account {
	a := Account{Search: evidence.Search{Seed: s.Seed}}
	for _, m := range moves {
		a.Moves = append(a.Moves, m.name)
	}
	tried, touched := map[evidence.Placement]bool{}, map[int]bool{}
	for _, t := range s.where(ranToItsEnd) {
		a.Trials = append(a.Trials, t.Trial)
		if len(t.Faults) > 0 {
			tried[keyOf(t.Faults)], touched[keyOf(t.Faults).Point] = true, true
		}
	}
	for number, p := range s.Points {
		share := &a.Coverage.Pairs
		if p.After == nil {
			share = &a.Coverage.Faults
			count(&a.Coverage.Points, touched[number])
		}
		for _, m := range s.movesAt(p) {
			count(share, tried[evidence.Placement{Point: number, Move: m.name}])
		}
		if p.After == nil || touched[number] {
			a.Points = append(a.Points, s.public(number))
		}
	}
	for _, c := range s.causes() {
		shown := c.smallest()
		a.Shown = append(a.Shown, shown.Trial)
		a.Findings = append(a.Findings, evidence.SearchFinding{
			Violated: shown.Violated, Faults: len(shown.Faults), FirstTrial: c.broke[0].Number, Alike: len(c.broke),
			Repeats: len(slices.DeleteFunc(slices.Clone(c.repeats), func(t Trial) bool { return !ranToItsEnd(t) })), Reproduced: c.reproduced(),
		})
	}
	if t := s.failedUnharmed(); t != nil && ranToItsEnd(*t) {
		a.Failed = &t.Trial
	}
	return a
}

func ranToItsEnd(t Trial) bool {
	return !isOpen(t) && (t.Result == evidence.Broke || !slices.Contains(t.Codes, verdict.Cancelled) || slices.Contains(t.Codes, verdict.RollbackFailed))
}

func count(share *evidence.Share, tried bool) {
	share.Known++
	if tried {
		share.Tried++
	}
}

func (s *Search) public(number int) evidence.Point {
	p := s.Points[number]
	k := s.Kinds[p.Kind]
	point := evidence.Point{Number: number, Operation: p.Operation, From: k.From, To: k.To, Verb: k.Verb, Call: p.Call, Recovery: p.After != nil}
	// Only the kinds that were known before it count, so that a point's name never changes.
	namesakes := slices.DeleteFunc(slices.Clone(s.Kinds[:p.Kind]), func(other Kind) bool { return !other.sameLink(k) || other.Verb != k.Verb })
	if len(namesakes) > 0 {
		point.Variety = fmt.Sprintf("(kind %d)", len(namesakes)+1)
	}
	for _, m := range s.movesAt(p) {
		point.Moves = append(point.Moves, m.name)
	}
	return point
}

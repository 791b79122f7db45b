package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

// Coverage says in a few sentences what a search did, and what a longer one would add.
func Coverage(s evidence.Search) []string {
	results := map[evidence.TrialResult]int{}
	for _, t := range s.Trials {
		if t.Purpose == evidence.Try {
			results[t.Result]++
		}
	}
	var counts []string
	for _, result := range trialResults {
		if results[result] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", results[result], result))
		}
	}
	sentences := []string{fmt.Sprintf("With seed %d, the search %s.", s.Seed, s.Coverage)}
	if len(counts) > 0 {
		sentences = append(sentences, "Of those trials, "+strings.Join(counts, ", ")+".")
	}
	faults, pairs := s.Coverage.Faults.Known-s.Coverage.Faults.Tried, s.Coverage.Pairs.Known-s.Coverage.Pairs.Tried
	if faults+pairs > 0 {
		sentences = append(sentences, fmt.Sprintf("A longer search would add %s and at least %s.", Plural(faults, "single fault"), Plural(pairs, "pair")))
	}
	return sentences
}

// trialResults are in order: where a fault had several trials, the first of these that one had stands for them.
var trialResults = []evidence.TrialResult{evidence.Broke, evidence.Held, evidence.Rejected, evidence.NotReached, evidence.Unclear}

// A searchMap sets a search's points against its moves.
type searchMap struct {
	Coverage []string
	Moves    []string
	Rows     []mapRow
	Findings []mapFinding
	Legend   []cell
}

type mapRow struct {
	// Operation is empty below its first row.
	Operation, Ends, Exchange string
	Cells                     []cell
}

type mapFinding struct {
	evidence.SearchFinding
	Anchor string
}

// A cell is the result of one move at one point. Its zero value is a move that does not fit.
type cell struct{ Result, Sign, Tone string }

var (
	notTried = cell{"not tried", "·", "idle"}
	cells    = map[evidence.TrialResult]cell{
		evidence.Broke: {"broke", "✕", "bad"}, evidence.Held: {"held", "✓", "good"}, evidence.Rejected: {"rejected: the client got an error", "↩", "idle"},
		evidence.NotReached: {"not reached", "○", "unsure"}, evidence.Unclear: {"unclear", "?", "unsure"},
	}
)

func mapOf(s *evidence.Search, all []entry) *searchMap {
	if s == nil || len(s.Points) == 0 {
		return nil
	}
	m := &searchMap{Coverage: Coverage(*s), Moves: s.Moves}
	results := map[evidence.Placement]cell{}
	for _, result := range slices.Backward(trialResults) {
		m.Legend = slices.Insert(m.Legend, 0, cells[result])
		for _, t := range s.Trials {
			if t.Result == result && len(t.Faults) > 0 {
				results[t.Faults[len(t.Faults)-1]] = cells[result]
			}
		}
	}
	m.Legend = append(m.Legend, notTried)
	// The same exchange recurs in the recovery from many faults, and gets one row.
	for _, p := range s.Points {
		row := mapRow{Operation: p.Operation, Ends: path.Base(p.From) + " → " + path.Base(p.To), Exchange: p.Exchange(), Cells: make([]cell, len(s.Moves))}
		if p.Recovery {
			row.Operation += ", in recovery from a first fault"
		}
		i := slices.IndexFunc(m.Rows, func(r mapRow) bool {
			return r.Operation == row.Operation && r.Ends == row.Ends && r.Exchange == row.Exchange
		})
		if i < 0 {
			i, m.Rows = len(m.Rows), append(m.Rows, row)
		}
		for column, move := range s.Moves {
			if at := &m.Rows[i].Cells[column]; slices.Contains(p.Moves, move) {
				*at = m.worse(*at, cmp.Or(results[evidence.Placement{Point: p.Number, Move: move}], notTried))
			}
		}
	}
	slices.SortStableFunc(m.Rows, func(a, b mapRow) int { return strings.Compare(a.Operation, b.Operation) })
	for i := len(m.Rows) - 1; i > 0; i-- {
		if m.Rows[i].Operation == m.Rows[i-1].Operation {
			m.Rows[i].Operation = ""
		}
	}
	for _, f := range s.Findings {
		i := slices.IndexFunc(all, func(e entry) bool {
			return e.Experiment == f.Scenario.Experiment && e.Rules.Name == f.Scenario.Rules.Name
		})
		m.Findings = append(m.Findings, mapFinding{f, all[i].Anchor})
	}
	return m
}

func (m *searchMap) worse(old, now cell) cell {
	if i := slices.Index(m.Legend, old); i >= 0 && i < slices.Index(m.Legend, now) {
		return old
	}
	return now
}

func (d *document) search(s *evidence.Search) {
	if s == nil || len(s.Trials) == 0 {
		return
	}
	d.blockf("**Search:** %s", strings.Join(Coverage(*s), " "))
	bullets(d, "Refuted by the search", s.Findings, func(f evidence.SearchFinding) string {
		return fmt.Sprintf("%s, %s: %s", code(f.Scenario.Rules.Name), f.Frequency(), prose(f.Scenario.Rules.Hypothesis))
	})
}

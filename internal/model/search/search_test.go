package search

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

func orders(t *testing.T) scenarios.Explore {
	bounds := shopProject(t).Bounds()
	bounds.Operations = []string{"order"}
	return bounds
}

func TestTheSameSeedAndResultsGiveTheSamePlan(t *testing.T) {
	w, plans := world{cases: 3}, map[string]bool{}
	for seed := 1; seed <= 5; seed++ {
		first, again := w.search(t, orders(t), Options{Seed: seed, Trials: 20}), w.search(t, orders(t), Options{Seed: seed, Trials: 20})
		if !reflect.DeepEqual(first.Trials, again.Trials) || len(first.Trials) != passes+20 {
			t.Errorf("seed %d gave %v, and then %v", seed, first.Trials, again.Trials)
		}
		if got := spell(first, first.Trials[passes])[0]; !strings.HasSuffix(got, "@POST /charges") {
			t.Errorf("seed %d began with %s, and not at the payment", seed, got)
		}
		plans[fmt.Sprint(first.Trials)] = true
	}
	if len(plans) < 2 {
		t.Error("the seed makes no difference")
	}
}

func TestPollsAndRepeatedWorkAreNoPoints(t *testing.T) {
	for seed := 1; seed <= 10; seed++ {
		s := world{cases: 150}.search(t, orders(t), Options{Seed: seed, Trials: 1})
		var got []string
		for _, p := range s.Points {
			if p.After == nil {
				got = append(got, fmt.Sprint(s.Kinds[p.Kind].Verb, p.Call))
			}
		}
		if want := "WITH1 POST1 WITH1 WITH2 WITH150 POST150 WITH150 PUT1"; strings.Join(got, " ") != want {
			t.Errorf("seed %d: want %s, got %v", seed, want, got)
		}
	}
}

func TestAWholeSearchTriesEverythingOnceAndWritesValidScenarios(t *testing.T) {
	project := shopProject(t)
	s := world{cases: 2}.search(t, project.Bounds(), Options{Seed: 1})
	a, names := s.Account(), map[string]bool{}
	if c := a.Coverage; c.Faults.Tried != c.Faults.Known || c.Pairs.Tried != c.Pairs.Known || c.Pairs.Known == 0 || len(a.Trials) != 2*passes+c.Faults.Known+c.Pairs.Known {
		t.Errorf("%d trials covered %+v", len(a.Trials), c)
	}
	for _, trial := range s.Trials {
		text := s.Scenario(project, trial.Trial)
		scenario, err := scenarios.ParseScenario("trial.yaml", text, project)
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		if len(trial.Faults) > 0 && names[scenario.Name] || strings.Contains(scenario.Hypothesis, "calls") || strings.Contains(scenario.Hypothesis, "charges") {
			t.Errorf("its name is taken, or its hypothesis quotes the application:\n%s", text)
		}
		names[scenario.Name] = true
		if killed := slices.Contains(spell(s, trial), "kill@POST /charges"); killed && trial.Operation == "bare" && !scenario.Expect[field.WorkerRestarts].Holds(field.Int(1)) {
			t.Errorf("the fault's own restart would fail it:\n%s", text)
		}
	}
}

func TestAGateMatchesItsOwnKindAndNoOther(t *testing.T) {
	s := world{cases: 2}.search(t, orders(t), Options{Seed: 1, Trials: 10})
	for _, p := range s.Points {
		match, err := expr.CompileMatch(p.Match)
		if err != nil || len(p.Match) > 80 {
			t.Fatalf("%s: %v", p.Match, err)
		}
		for kind, k := range s.Kinds {
			if holds, _ := match.Holds(field.Set{"summary": field.String(k.Summary)}); k.sameLink(s.Kinds[p.Kind]) && holds != (kind == p.Kind) {
				t.Errorf("%s is %t of %s", p.Match, holds, k.Summary)
			}
		}
	}
}

func TestASearchStaysWithinItsBounds(t *testing.T) {
	bounds := orders(t)
	bounds.Depth, bounds.Faults = 1, []scenarios.FaultKind{scenarios.ContainerKill, scenarios.HTTP}
	bounds.Spare = []scenarios.Workload{{Kind: "Deployment", Name: "worker"}}
	s, used := world{cases: 2}.search(t, bounds, Options{Seed: 1}), map[string]bool{}
	for _, trial := range s.Trials[passes:] {
		used[fmt.Sprint(len(trial.Faults), trial.Faults[0].Move)] = true
	}
	if want := map[string]bool{"1fail": true, "1fail-after": true, "1kill-callee": true}; !reflect.DeepEqual(used, want) {
		t.Errorf("got %v", used)
	}
}

func TestFailuresAreGroupedShrunkAndRepeated(t *testing.T) {
	w := world{cases: 2, breaks: func(s *Search, trial Trial) string {
		switch faults := spell(s, trial); {
		case slices.Equal(faults, []string{"kill@POST /charges", "lose-answer@" + resume}):
			return "resumed"
		case slices.ContainsFunc(faults, func(f string) bool { return f == "fail-after@POST /charges" || f == "lose-answer@POST /charges" }):
			return "paid-once"
		}
		return ""
	}}
	for seed := 1; seed <= 10; seed++ {
		s := w.search(t, orders(t), Options{Seed: seed})
		a, got := s.Account(), map[string]string{}
		for i, f := range a.Findings {
			got[f.Violated[0]] = fmt.Sprint(spell(s, Trial{Trial: a.Shown[i]}), f.Reproduced, f.Repeats)
		}
		want := map[string]string{"paid-once": "[lose-answer@POST /charges] 3 3", "resumed": "[kill@POST /charges lose-answer@" + resume + "] 3 3"}
		if !reflect.DeepEqual(got, want) || len(a.Findings) != 2 {
			t.Errorf("seed %d: got %v", seed, got)
		}
	}
}

func TestARareFailureIsKeptWithItsCount(t *testing.T) {
	for breaksIn, want := range map[int]string{5: "rare: reproduced in 1 of 6 repeats", 10: "rare: reproduced in 0 of 9 repeats"} {
		repeats := 0
		s := world{cases: 1, breaks: func(_ *Search, trial Trial) string {
			if trial.Purpose == evidence.Repeat {
				repeats++
			}
			if trial.Number == passes+1 || trial.Purpose == evidence.Repeat && repeats == breaksIn {
				return "paid-once"
			}
			return ""
		}}.search(t, orders(t), Options{Seed: 1, Trials: 1})
		if a := s.Account(); len(a.Findings) != 1 || a.Findings[0].Frequency() != want {
			t.Errorf("want %s, got %+v", want, a.Findings)
		}
	}
}

func TestASystemThatFailsUnharmedIsNotSearched(t *testing.T) {
	s := world{cases: 1, breaks: func(_ *Search, trial Trial) string { return map[int]string{2: "paid-once"}[trial.Number] }}.search(t, orders(t), Options{Seed: 1})
	if a := s.Account(); a.Failed == nil || a.Failed.Number != 2 || len(s.Trials) != passes || len(a.Findings) > 0 {
		t.Errorf("got %+v", s.Trials)
	}
}

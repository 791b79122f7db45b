package contract

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/scenarios"
)

// A step is one of a scenario's, as its terms spell it.
type step struct{ kind, text string }

// stepsOf lists each scenario's steps, by its name as a key has it.
func stepsOf(terms Terms) map[string][]step {
	all := map[string][]step{}
	for _, term := range slices.Sorted(maps.Keys(terms)) {
		parts := strings.Split(term, separator)
		i, isStep := stepIndex(parts)
		if !isStep {
			continue
		}
		steps := all[parts[1]]
		steps = append(steps, make([]step, max(0, i+1-len(steps)))...)
		if len(parts) == 4 {
			steps[i].kind = terms[term]
		} else if !slices.Contains([]string{"as", "for", "within"}, parts[4]) {
			steps[i].kind = parts[4]
		}
		steps[i].text += strings.Join(parts[4:], separator) + "=" + terms[term] + "\n"
		all[parts[1]] = steps
	}
	return all
}

func stepIndex(parts []string) (int, bool) {
	// A lock's terms are read before anyone knows whether to trust it.
	const most = 10_000
	if len(parts) < 4 || parts[0] != ofScenario || parts[2] != "steps" {
		return 0, false
	}
	i, err := strconv.Atoi(parts[3])
	return i, err == nil && i >= 0 && i < most
}

// alignSteps gives the reviewed steps the places that they have now, so that a step which was put in does not change all
// those after it. One that has gone keeps its old place in its key, as "was 2".
func alignSteps(reviewed, now Terms) Terms {
	before, after := stepsOf(reviewed), stepsOf(now)
	places := map[string]map[int]int{}
	for name, old := range before {
		places[name] = pairSteps(old, after[name])
	}
	aligned := Terms{}
	for term, value := range reviewed {
		parts := strings.Split(term, separator)
		if i, isStep := stepIndex(parts); isStep {
			if place, kept := places[parts[1]][i]; kept {
				parts[3] = strconv.Itoa(place)
			} else {
				parts[3] = "was " + parts[3]
			}
		}
		aligned[strings.Join(parts, separator)] = value
	}
	return aligned
}

// pairSteps finds the best common subsequence, in which an equal step counts for more than an edited one of the same kind.
func pairSteps(old, now []step) map[int]int {
	worth := func(i, j int) int {
		switch {
		case old[i] == now[j]:
			return 3
		case old[i].kind == now[j].kind:
			return 1
		}
		return 0
	}
	best := make([][]int, len(old)+1)
	for i := len(old); i >= 0; i-- {
		best[i] = make([]int, len(now)+1)
		for j := len(now) - 1; j >= 0 && i < len(old); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+worth(i, j))
		}
	}
	pairs := map[int]int{}
	for i, j := 0, 0; i < len(old) && j < len(now); {
		switch {
		case worth(i, j) > 0 && best[i][j] == best[i+1][j+1]+worth(i, j):
			pairs[i] = j
			i, j = i+1, j+1
		case best[i][j] == best[i+1][j]:
			i++
		default:
			j++
		}
	}
	return pairs
}

// effectOfKeep finds a new keep stricter, unless it takes the place of the longer time for which a fault lasts by default.
func (d differ) effectOfKeep(parts []string) Effect {
	place, _ := stepIndex(parts)
	steps := stepsOf(d.now)[parts[1]]
	inject, restore := place, place
	for ; inject >= 0 && steps[inject].kind != string(scenarios.StepInject); inject-- {
		if steps[inject].kind == string(scenarios.StepRestore) {
			return Stricter
		}
	}
	for restore < len(steps) && steps[restore].kind != string(scenarios.StepRestore) {
		restore++
	}
	of := func(at ...string) string { return d.now[strings.Join(slices.Concat(parts[:2], at), separator)] }
	watches := slices.DeleteFunc(slices.Clone(steps[inject+1:restore]), func(s step) bool {
		return s.kind != string(scenarios.StepKeep) && s.kind != string(scenarios.StepWait)
	})
	lasts, _ := amount(of("steps", parts[3], "for"))
	byDefault := of("fault", "for") == "" && scenarios.FaultKind(of("fault", "kind")).Lasts()
	if inject >= 0 && len(watches) == 1 && byDefault && lasts < scenarios.DefaultFor.Std().Seconds() {
		return Unclear
	}
	return Stricter
}

package api

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/search"
	"github.com/shakedown/shakedown/internal/model/story"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// An Exploration asks for a search.
type Exploration struct {
	search.Options
	// Budget is for how long new faults are tried, or 0 for as long as the trials take.
	Budget time.Duration `json:"budget,omitempty"`
}

// DefaultBudget is that of a search for which nobody has chosen a size.
const DefaultBudget = 10 * time.Minute

func (e Exploration) check() error {
	switch {
	case e.Budget < 0 || e.Budget == 0 && e.Trials == 0:
		return errors.New("the budget must be above zero, such as 10m")
	case e.Trials < 0 || e.Trials > scenarios.MaxTrials:
		return fmt.Errorf("the number of trials must be from 1 to %d", scenarios.MaxTrials)
	case e.Seed < 0:
		return errors.New("the seed must be 1 or more")
	}
	return nil
}

// No scenario's name has an underscore.
const trialPrefix = "trial_"

// TrialName is the scenario's name in the ExperimentID of a trial.
func TrialName(number int) string { return trialPrefix + strconv.Itoa(number) }

// Trial returns the number of the trial that an experiment is, or 0.
func (e ExperimentID) Trial() int {
	digits, is := strings.CutPrefix(e.Scenario, trialPrefix)
	if number, err := strconv.Atoi(digits); is && err == nil {
		return number
	}
	return 0
}

// A Round tells a search how its workflow stands. The same one may be told twice.
type Round struct {
	Run string `json:"run"`
	// Started is how many trials have begun, and Ended has the numbers of those that have ended since the last round.
	Started int   `json:"started"`
	Ended   []int `json:"ended,omitempty"`
	// Room is how many more may begin now. Once the budget is Spent, only those that confirm a failure do.
	Room  int  `json:"room"`
	Spent bool `json:"spent,omitempty"`
}

// An Advance is a search's answer to a round.
type Advance struct {
	Trials []Trial    `json:"trials,omitempty"`
	News   SearchNews `json:"news"`
	// Enough means that the trials which still run can be cancelled.
	Enough bool `json:"enough,omitempty"`
	// Over means that no trial runs, and none is due. Findings are then those of the search.
	Over     bool             `json:"over,omitempty"`
	Findings verdict.Findings `json:"findings,omitempty"`
}

// A Trial is an experiment to begin.
type Trial struct {
	Outline Outline `json:"outline"`
	// Limit is the longest that any one of its steps may take.
	Limit time.Duration `json:"limit"`
}

// SearchNews is what people are shown of a round.
type SearchNews struct {
	Events []Event `json:"events,omitempty"`
	// Standing is the coverage and the findings so far, in one line.
	Standing string `json:"standing"`
}

// A SearchSummary is what --json prints of a search.
type SearchSummary struct {
	Seed   int `json:"seed"`
	Trials int `json:"trials"`
	evidence.Coverage
	Findings []FindingSummary `json:"findings"`
}

// A FindingSummary is one finding of a search.
type FindingSummary struct {
	Name       string   `json:"name"`
	Hypothesis string   `json:"hypothesis"`
	Violated   []string `json:"violated"`
	Faults     int      `json:"faults"`
	FirstTrial int      `json:"first_trial"`
	Repeats    int      `json:"repeats"`
	Reproduced int      `json:"reproduced"`
	Story      []string `json:"story,omitempty"`
	// Scenario is the path of the file that reproduces it.
	Scenario string `json:"scenario,omitempty"`
}

func summarizeSearch(run evidence.Run) *SearchSummary {
	s := run.Search
	if s == nil {
		return nil
	}
	summary := &SearchSummary{Seed: s.Seed, Trials: len(s.Trials), Coverage: s.Coverage, Findings: []FindingSummary{}}
	for _, f := range s.Findings {
		summary.Findings = append(summary.Findings, FindingSummary{
			Name: f.Scenario.Rules.Name, Hypothesis: f.Scenario.Rules.Hypothesis, Violated: f.Violated, Faults: f.Faults,
			FirstTrial: f.FirstTrial, Repeats: f.Repeats, Reproduced: f.Reproduced, Story: story.InShort(run, f.Scenario),
		})
	}
	return summary
}

// SearchOf returns the options of the search that a run has, or nil. It refuses one that is out of the project's bounds.
func SearchOf(request Request, p scenarios.Project) (*search.Options, error) {
	if request.Explore == nil {
		if p.Explore == nil || p.Explore.Qualify == nil || len(request.Scenarios) > 0 || request.Rehearse {
			return nil, nil
		}
		return &search.Options{Trials: p.Explore.Qualify.Trials}, nil
	}
	if p.Explore == nil && !request.Draft {
		return nil, verdict.Found(verdict.ContractUnreviewed, "the project has no explore section, so nobody has reviewed what a search may touch")
	}
	allowed := p.Bounds().Operations
	if request.Draft {
		allowed = slices.Sorted(maps.Keys(p.Operations))
	}
	for _, name := range request.Explore.Operations {
		if !slices.Contains(allowed, name) {
			return nil, verdict.Found(verdict.ContractInvalid, "there is no operation %.64q to search; choose from %s", name, strings.Join(allowed, ", "))
		}
	}
	return &request.Explore.Options, nil
}

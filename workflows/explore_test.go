package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows"
)

// searching scripts a search of so many trials, and shows each round to a function.
func searching(trials int, see func(api.Round)) *script {
	s, ended := newScript(), 0
	s.candidate.Searches = true
	s.answers["AdvanceSearch"] = func(_ context.Context, first json.RawMessage) (any, error) {
		var round api.Round
		err := json.Unmarshal(first, &round)
		if see != nil {
			see(round)
		}
		ended += len(round.Ended)
		advance := api.Advance{Over: ended == trials}
		for number := round.Started + 1; number <= min(trials, round.Started+round.Room); number++ {
			advance.Trials = append(advance.Trials, api.Trial{Outline: outline(api.TrialName(number), "start inject restore")})
			advance.News.Events = append(advance.News.Events, api.Event{Experiment: api.TrialName(number), State: api.Started})
		}
		return advance, err
	}
	return s
}

func TestASearchTakesThePlaceOfTheScenariosAndKeepsToItsRoom(t *testing.T) {
	var ended []int
	s := searching(9, func(round api.Round) {
		if ended = append(ended, round.Ended...); round.Started+round.Room-len(ended) > 4 {
			t.Errorf("more than 4 would run after %+v", round)
		}
	})
	request := shop
	request.Explore = &api.Exploration{Budget: time.Hour}
	result, status := qualify(t, s.environment(), request)
	s.wantOrder(t, "RunCI Deploy AdvanceSearch Report Teardown")
	s.wantNone(t, "RunE2E")
	shown := slices.ContainsFunc(status.Events, func(e api.Event) bool { return e.Experiment == "trial_9" })
	if slices.Sort(ended); result.Verdict != verdict.Passed || !slices.Equal(ended, []int{1, 2, 3, 4, 5, 6, 7, 8, 9}) || !shown {
		t.Errorf("%s after the trials %v, and the last is shown: %t", result.Verdict, ended, shown)
	}
}

func TestALongSearchContinuesAsNewOnceItsTrialsHaveEnded(t *testing.T) {
	var ended int
	s := searching(9, func(round api.Round) { ended += len(round.Ended) })
	env := s.environment()
	env.SetOnChildWorkflowStartedListener(func(*workflow.Info, workflow.Context, converter.EncodedValues) { env.SetContinueAsNewSuggested(true) })
	env.ExecuteWorkflow(workflows.Explore, workflows.ExploreInput{Place: api.Place{Assignment: s.assignment, Parallel: 2}})
	next, continues := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	var in workflows.ExploreInput
	if !continues || converter.GetDefaultDataConverter().FromPayloads(next.Input, &in) != nil || in.Started != 2 || ended != 2 {
		t.Errorf("it ended with %v and %+v, after %d trials", env.GetWorkflowError(), in, ended)
	}
}

func TestACancelledSearchRestoresItsFaultsAndBeginsNoMore(t *testing.T) {
	var last api.Round
	s := searching(9, func(round api.Round) { last = round })
	env := s.environment()
	s.cancelAt(env, "InjectFault")
	env.ExecuteWorkflow(workflows.Explore, workflows.ExploreInput{Place: api.Place{Assignment: s.assignment, Parallel: 1}})
	s.wantOrder(t, "InjectFault RestoreFault TeardownExperiment")
	if !temporal.IsCanceledError(env.GetWorkflowError()) || last.Started != 1 || last.Room != 0 || !slices.Equal(last.Ended, []int{1}) {
		t.Errorf("it ended with %v, after %+v", env.GetWorkflowError(), last)
	}
}

func TestTrialsSpreadOverAssistantsUntilOneIsLost(t *testing.T) {
	for name, handIn := range map[string]error{"stays": nil, "lost": errMachineGone} {
		s := searching(12, nil).say("HandIn", nil, handIn)
		lead, assistant := api.Place{Assignment: s.assignment, Parallel: 1}, api.Place{Assignment: api.Assignment{Machine: "m2"}, Parallel: 2}
		env, machines := s.environment(), map[string]int{}
		env.SetOnChildWorkflowStartedListener(func(_ *workflow.Info, _ workflow.Context, args converter.EncodedValues) {
			var in workflows.ExperimentInput
			_ = args.Get(&in)
			machines[in.Assignment.Machine]++
		})
		env.ExecuteWorkflow(workflows.Explore, workflows.ExploreInput{Place: lead, Assistants: []api.Place{assistant}})
		handedIn := len(slices.DeleteFunc(s.called(), func(call string) bool { return call != "HandIn" }))
		if env.GetWorkflowError() != nil || machines["m1"]+machines["m2"] != 12 || machines["m2"] < 2 || handedIn < machines["m2"] || handIn != nil && machines["m2"] != 2 {
			t.Errorf("%s: %v, with the trials %v, of which %d were handed in", name, env.GetWorkflowError(), machines, handedIn)
		}
	}
}

package workflows

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

const searchSignal = "search"

// ExploreInput is all that a search's workflow carries. What the search knows is on the run's machine.
type ExploreInput struct {
	// Place is that machine, and Assistants are the others that have joined.
	api.Place
	Assistants []api.Place `json:"assistants,omitempty"`
	// Until is when the budget is spent. It is zero for a search that only its trials bound.
	Until time.Time `json:"until,omitzero"`
	// Started counts the trials so far.
	Started int `json:"started,omitempty"`
}

// Explore runs the trials that a search asks for, each as an ordinary Experiment, until it asks for no more. When its
// history grows long, it lets the running trials end and continues as new.
func Explore(ctx workflow.Context, in ExploreInput) (api.StageResult, error) {
	e := &exploration{ExploreInput: in, open: map[string]*openTrial{}, joining: workflow.GetSignalChannel(ctx, assistantSignal)}
	e.noticeQuietPeriods(ctx)
	for {
		advance, err := e.advance(ctx)
		for _, trial := range advance.Trials {
			e.start(ctx, trial)
		}
		if err != nil || advance.Enough {
			e.cancelTrials()
		}
		switch {
		case err != nil:
			_ = workflow.Await(disconnected(ctx), func() bool { return len(e.open) == 0 })
			return api.StageResult{}, err
		case advance.Over:
			return api.StageResult{Findings: advance.Findings}, ctx.Err()
		case len(e.open) > 0 || len(e.ended) > 0:
			e.awaitChange(ctx)
		case ctx.Err() != nil:
			return api.StageResult{}, ctx.Err()
		default:
			e.welcome()
			return api.StageResult{}, workflow.NewContinueAsNewError(ctx, Explore, e.ExploreInput)
		}
	}
}

type exploration struct {
	ExploreInput
	// open holds the trials that have a namespace, by name.
	open    map[string]*openTrial
	joining workflow.ReceiveChannel
	// ended lists those that the search has not been told of, and freed says that one has given up its parallel slot.
	ended   []int
	freed   bool
	cancels []workflow.CancelFunc
}

type openTrial struct {
	machine string
	// settled is true in its quiet period, which takes no parallel slot.
	settled bool
}

// room is how many more trials a place can take now.
func (e *exploration) room(place api.Place) int {
	var open, busy int
	//workflowcheck:ignore because a count is the same in any order
	for _, trial := range e.open {
		if trial.machine == place.Assignment.Machine {
			if open++; !trial.settled {
				busy++
			}
		}
	}
	return min(place.Parallel-busy, max(place.Parallel, place.MaxNamespaces)-open)
}

func (e *exploration) places() []api.Place { return append([]api.Place{e.Place}, e.Assistants...) }

func (e *exploration) welcome() {
	for place := (api.Place{}); e.joining.ReceiveAsync(&place); {
		e.Assistants = append(e.Assistants, place)
	}
}

// advance also runs after a cancellation, so that the trials which have ended are in the evidence.
func (e *exploration) advance(ctx workflow.Context) (advance api.Advance, err error) {
	e.welcome()
	round := api.Round{Run: e.Assignment.Run, Started: e.Started, Ended: e.ended, Spent: !e.Until.IsZero() && !workflow.Now(ctx).Before(e.Until)}
	if ctx.Err() == nil && !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		for _, place := range e.places() {
			round.Room += max(0, e.room(place))
		}
	}
	e.ended, e.freed, ctx = nil, false, disconnected(ctx)
	err = workflow.ExecuteActivity(onMachine(ctx, e.Assignment, "Record the trials that have ended, and plan the next"), act.AdvanceSearch, round).Get(ctx, &advance)
	if parent := workflow.GetInfo(ctx).ParentWorkflowExecution; parent != nil && len(advance.News.Events) > 0 {
		workflow.SetCurrentDetails(ctx, code(advance.News.Standing))
		// Waiting keeps the last news ahead of the workflow's end. It fails only if the parent has gone.
		_ = workflow.SignalExternalWorkflow(ctx, parent.ID, parent.RunID, searchSignal, advance.News).Get(ctx, nil)
	}
	return advance, err
}

func (e *exploration) start(ctx workflow.Context, trial api.Trial) {
	place := slices.MaxFunc(e.places(), func(a, b api.Place) int { return cmp.Compare(e.room(a), e.room(b)) })
	in := ExperimentInput{Assignment: place.Assignment, Scenario: trial.Outline, Limit: trial.Limit}
	ctx, cancel := workflow.WithCancel(ctx)
	e.Started, e.open[in.id().Name()], e.cancels = e.Started+1, &openTrial{machine: place.Assignment.Machine}, append(e.cancels, cancel)
	workflow.Go(ctx, func(ctx workflow.Context) {
		// The search judges the trial from its record, also where the workflow ended with no result.
		if ctx.Err() == nil {
			result, _ := in.run(ctx)
			e.handIn(disconnected(ctx), in, result)
		}
		e.ended = append(e.ended, in.id().Trial())
		delete(e.open, in.id().Name())
	})
}

// handIn brings an assistant's record to the lead. An assistant that cannot do that, or has no working cluster, gets no more trials.
func (e *exploration) handIn(ctx workflow.Context, in ExperimentInput, result api.ExperimentResult) {
	if in.Assignment.Machine == e.Assignment.Machine {
		return
	}
	unfit := slices.Contains(result.Codes, verdict.MachineLost) ||
		workflow.ExecuteActivity(forFetch(ctx, in.Assignment, "Hand in the trial's record"), act.HandIn, in.id()).Get(ctx, nil) != nil
	if unfit || slices.Contains(result.Codes, verdict.ClusterUnhealthy) || slices.Contains(result.Codes, verdict.HarnessError) {
		e.Assistants = slices.DeleteFunc(e.Assistants, func(p api.Place) bool { return p.Assignment.Machine == in.Assignment.Machine })
	}
}

func (e *exploration) noticeQuietPeriods(ctx workflow.Context) {
	workflow.Go(disconnected(ctx), func(ctx workflow.Context) {
		for {
			var signalled api.Event
			if workflow.GetSignalChannel(ctx, journalSignal).Receive(ctx, &signalled); signalled.State == api.Settled && e.open[signalled.Experiment] != nil {
				e.open[signalled.Experiment].settled, e.freed = true, true
			}
		}
	})
}

// awaitChange outlasts a cancellation, since a cancelled trial still has its faults to restore.
func (e *exploration) awaitChange(ctx workflow.Context) {
	_ = workflow.Await(disconnected(ctx), func() bool { return len(e.ended) > 0 || e.freed || e.joining.Len() > 0 })
}

func (e *exploration) cancelTrials() {
	for _, cancel := range e.cancels {
		cancel()
	}
	e.cancels = nil
}

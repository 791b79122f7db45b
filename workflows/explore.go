package workflows

import (
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

const searchSignal = "search"

// ExploreInput is all that a search's workflow carries. What the search knows is on the run's machine.
type ExploreInput struct {
	Assignment    api.Assignment `json:"assignment"`
	Parallel      int            `json:"parallel"`
	MaxNamespaces int            `json:"max_namespaces"`
	// Until is when the budget is spent. It is zero for a search that only its trials bound.
	Until time.Time `json:"until,omitzero"`
	// Started counts the trials so far.
	Started int `json:"started,omitempty"`
}

// Explore runs the trials that a search asks for, each as an ordinary Experiment, until it asks for no more. When its
// history grows long, it lets the running trials end and continues as new.
func Explore(ctx workflow.Context, in ExploreInput) (api.StageResult, error) {
	e := &exploration{ExploreInput: in, busy: map[string]bool{}}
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
			_ = workflow.Await(disconnected(ctx), func() bool { return e.running == 0 })
			return api.StageResult{}, err
		case advance.Over:
			return api.StageResult{Findings: advance.Findings}, ctx.Err()
		case e.running > 0 || len(e.ended) > 0:
			e.awaitChange(ctx)
		case ctx.Err() != nil:
			return api.StageResult{}, ctx.Err()
		default:
			return api.StageResult{}, workflow.NewContinueAsNewError(ctx, Explore, e.ExploreInput)
		}
	}
}

type exploration struct {
	ExploreInput
	// running counts the trials that have a namespace, and busy names those that are not yet in their quiet period.
	running int
	busy    map[string]bool
	// ended lists those that the search has not been told of, and freed says that one has given up its parallel slot.
	ended   []int
	freed   bool
	cancels []workflow.CancelFunc
}

// advance also runs after a cancellation, so that the trials which have ended are in the evidence.
func (e *exploration) advance(ctx workflow.Context) (advance api.Advance, err error) {
	round := api.Round{Run: e.Assignment.Run, Started: e.Started, Ended: e.ended, Spent: !e.Until.IsZero() && !workflow.Now(ctx).Before(e.Until)}
	if ctx.Err() == nil && !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		round.Room = min(e.Parallel-len(e.busy), max(e.Parallel, e.MaxNamespaces)-e.running)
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
	in := ExperimentInput{Assignment: e.Assignment, Scenario: trial.Outline, Limit: trial.Limit}
	ctx, cancel := workflow.WithCancel(ctx)
	e.Started, e.running, e.busy[in.id().Name()], e.cancels = e.Started+1, e.running+1, true, append(e.cancels, cancel)
	workflow.Go(ctx, func(ctx workflow.Context) {
		// The search judges the trial from its record, also where the workflow ended with no result.
		if ctx.Err() == nil {
			_, _ = in.run(ctx)
		}
		e.running, e.ended = e.running-1, append(e.ended, in.id().Trial())
		delete(e.busy, in.id().Name())
	})
}

func (e *exploration) noticeQuietPeriods(ctx workflow.Context) {
	workflow.Go(disconnected(ctx), func(ctx workflow.Context) {
		for {
			var signalled api.Event
			if workflow.GetSignalChannel(ctx, journalSignal).Receive(ctx, &signalled); signalled.State == api.Settled {
				delete(e.busy, signalled.Experiment)
				e.freed = true
			}
		}
	})
}

// awaitChange outlasts a cancellation, since a cancelled trial still has its faults to restore.
func (e *exploration) awaitChange(ctx workflow.Context) {
	_ = workflow.Await(disconnected(ctx), func() bool { return len(e.ended) > 0 || e.freed })
}

func (e *exploration) cancelTrials() {
	for _, cancel := range e.cancels {
		cancel()
	}
	e.cancels = nil
}

// explore runs the search as a child workflow, and shows its news.
func (q *qualify) explore(ctx workflow.Context) (stage api.StageResult, err error) {
	in := ExploreInput{Assignment: q.assignment, Parallel: q.candidate.Parallel, MaxNamespaces: q.candidate.MaxNamespaces}
	if asked := q.request.Explore; asked != nil && asked.Budget > 0 {
		in.Until = workflow.Now(ctx).Add(asked.Budget)
	}
	workflow.Go(disconnected(ctx), q.relayNews)
	err = workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          q.assignment.Run + "/explore.search",
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
		StaticSummary:       "Search for faults that break the system",
	}), Explore, in).Get(ctx, &stage)
	if stage.Findings.Has(verdict.RollbackFailed) {
		q.announceFailedRollback(disconnected(ctx), string(evidence.Explore))
	}
	return stage, err
}

func (q *qualify) relayNews(ctx workflow.Context) {
	for {
		var news api.SearchNews
		workflow.GetSignalChannel(ctx, searchSignal).Receive(ctx, &news)
		q.progress.standing = news.Standing
		for _, e := range news.Events {
			q.post(ctx, event{Event: e})
		}
	}
}

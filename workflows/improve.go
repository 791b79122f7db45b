package workflows

import (
	"cmp"
	"errors"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Improve hands a commit's failures to a coding agent until one of its commits qualifies, or a person is needed.
func Improve(ctx workflow.Context, request fixloop.Request) (fixloop.Result, error) {
	l := &fixLoop{request: request, scenario: request.Scenario(), result: fixloop.Result{
		Loop: request.LoopID(workflow.GetInfo(ctx).WorkflowExecution.RunID), Commit: request.First.Commit,
		Attempts: []fixloop.Attempt{{Change: fixloop.Change{Commit: request.First.Commit}}},
	}}
	if err := workflow.SetQueryHandler(ctx, api.StatusQuery, func() (fixloop.Result, error) { return l.result, nil }); err != nil {
		return l.result, err
	}
	if err := workflow.SetUpdateHandlerWithOptions(ctx, api.TryUpdate, l.try, workflow.UpdateHandlerOptions{Validator: l.mayTry}); err != nil {
		return l.result, err
	}
	l.result.End(l.withinTime(ctx, l.run))

	ctx = disconnected(ctx)
	l.deliver(ctx)
	l.announceEnd(ctx)
	_ = workflow.UpsertMemo(ctx, map[string]any{api.VerdictKey: l.result.Verdict.String()}) // a string can be encoded
	return conclude(l.result, l.result.Verdict, l.result.Reason)
}

type fixLoop struct {
	request    fixloop.Request
	assignment api.Assignment
	result     fixloop.Result
	// scenario is what each new commit must pass before the whole contract runs. It may be empty.
	scenario string
	// doing describes the current work, for notifications.
	doing    string
	notifier notifier
	// lost is true once the machine has been given up, after which nothing waits for it again.
	lost bool
	// triesLeft is 0 unless the agent is at work. endTries cancels those that it has begun.
	triesLeft int
	endTries  []workflow.CancelFunc
}

func (l *fixLoop) run(ctx workflow.Context) fixloop.Ending {
	ending := l.open(ctx)
	for !ending.Ends() {
		ending = l.qualify(ctx)
		if !ending.Ends() {
			ending = l.fix(ctx)
		}
	}
	return ending
}

// qualify repeats the scenario that failed. Only when that passes, and its control still fails, does the whole contract run.
func (l *fixLoop) qualify(ctx workflow.Context) fixloop.Ending {
	if l.scenario != "" {
		ending := l.decide(ctx, fixloop.Run{Scenario: l.scenario, Commit: l.result.Commit}, fixloop.AfterRun)
		if ending.Ends() || l.result.LastEnded().Verdict != verdict.Passed {
			return ending
		}
	}
	if failed := fixloop.Control(&l.result, l.scenario); failed != "" {
		if ending := l.decide(ctx, fixloop.Run{Scenario: l.scenario, Commit: failed, Control: true}, fixloop.AfterControl); ending.Ends() {
			return ending
		}
	}
	return l.decide(ctx, fixloop.Run{Commit: l.result.Commit}, fixloop.AfterRun)
}

// fix is one turn of the agent, and the commit that comes of it.
func (l *fixLoop) fix(ctx workflow.Context) fixloop.Ending {
	if ending := fixloop.BeforeAgent(l.request, &l.result); ending.Ends() {
		return ending
	}
	failed := l.result.LastEnded()
	l.scenario = cmp.Or(failed.Failed, l.scenario)
	// The next search has another seed, so what this one found becomes a scenario of every later run.
	if failed.Found {
		l.request.First.Findings = append(l.request.First.Findings, failed.Run)
	}
	task := fixloop.Task{Loop: l.result.Loop, Attempt: len(l.result.Attempts), Run: failed.Run, Commit: l.result.Commit}
	l.result.Attempts = append(l.result.Attempts, fixloop.Attempt{Number: task.Attempt, Runs: []fixloop.Run{}})
	if l.scenario != "" {
		task.Tries = l.request.Tries
	}
	if ending := l.agentsTurn(ctx, task); ending.Ends() {
		return ending
	}

	// Work that the agent has finished is kept, even if the time runs out now.
	var change fixloop.Change
	kept := disconnected(ctx)
	if err := l.execute(kept, "Commit the change, and compare the contract", act.CommitChange, task).Get(kept, &change); err != nil {
		return l.explain(err)
	}
	l.result.Current().Change = change
	if change.Commit != "" {
		l.result.Commit, l.result.Branch = change.Commit, fixloop.Branch(l.result.Loop)
	}
	return fixloop.AfterChange(&l.result)
}

// agentsTurn lets the agent work, and then ends any run that it has left going.
func (l *fixLoop) agentsTurn(ctx workflow.Context, task fixloop.Task) fixloop.Ending {
	l.show(ctx, "the agent is at work")
	l.triesLeft = task.Tries
	var exitCode int
	working := allowing(onMachine(ctx, l.assignment, "Let the agent work in its own clone"), l.request.Timeout)
	err := workflow.ExecuteActivity(working, act.RunAgent, task).Get(ctx, &exitCode)

	l.triesLeft = 0
	for _, end := range l.endTries {
		end()
	}
	_ = workflow.Await(disconnected(ctx), func() bool { return workflow.AllHandlersFinished(ctx) }) // only a cancellation fails it
	return cmp.Or(fixloop.AfterTries(*l.result.Current()), l.explain(err), fixloop.AfterAgent(exitCode))
}

// open finds the machine that will do all of the loop's work.
func (l *fixLoop) open(ctx workflow.Context) fixloop.Ending {
	err := workflow.ExecuteActivity(forClaim(ctx, api.TaskQueue, 0), admission.ClaimLoop, l.request).Get(ctx, &l.assignment)
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); ok && refusal.Type() == string(fixloop.AgentNotAllowed) {
		return fixloop.AgentNotAllowed.Because("%s", refusal.Message())
	} else if err != nil {
		return l.explain(err)
	}
	l.result.Machine, l.result.Link = l.assignment.Machine, l.assignment.Link
	fetching := forFetch(ctx, l.assignment, "Copy the commit into the loop's own store")
	err = workflow.ExecuteActivity(fetching, act.OpenLoop, l.result.Loop).Get(ctx, &l.result.Workspace)
	l.announceStart(ctx)
	return l.explain(err)
}

// deliver cannot change the verdict: a branch that stays in the store can be fetched from there.
func (l *fixLoop) deliver(ctx workflow.Context) {
	if l.assignment.Machine != "" && !l.lost {
		l.explain(l.execute(ctx, "Hand over the branch", act.CloseLoop, l.result.Loop, l.result.Branch).Get(ctx, &l.result.Delivered))
	}
}

// withinTime cancels the work when the time is spent. A workflow timeout would skip the rollback.
func (l *fixLoop) withinTime(ctx workflow.Context, work func(workflow.Context) fixloop.Ending) fixloop.Ending {
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	spent := false
	workflow.Go(ctx, func(ctx workflow.Context) {
		if workflow.NewTimerWithOptions(ctx, l.request.Timeout, workflow.TimerOptions{Summary: "Time limit"}).Get(ctx, nil) == nil {
			spent = true
			cancel()
		}
	})
	ending := work(ctx)
	if spent && ending.Stop == fixloop.Cancelled {
		return fixloop.TimeSpent.Because("the time limit of %s ran out in attempt %d", l.request.Timeout, l.result.Current().Number)
	}
	return ending
}

func (l *fixLoop) execute(ctx workflow.Context, summary string, activity any, args ...any) workflow.Future {
	return workflow.ExecuteActivity(onMachine(ctx, l.assignment, summary), activity, args...)
}

// explain turns an error into the loop's ending. A nil error does not end the loop.
func (l *fixLoop) explain(err error) fixloop.Ending {
	finding := activities.FindingOf(err)
	l.lost = l.lost || finding.Code == verdict.MachineLost
	switch finding.Code {
	case "":
		return fixloop.Ending{}
	case verdict.Cancelled:
		return fixloop.Cancelled.Because("the loop was cancelled")
	}
	return fixloop.Inconclusive.Because("%s", finding.Error())
}

package workflows

import (
	"errors"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows/execution"
)

// decide makes a run, and asks a rule whether the loop ends with it.
func (l *fixLoop) decide(ctx workflow.Context, run fixloop.Run, rule func(fixloop.Run) fixloop.Ending) fixloop.Ending {
	if ctx.Err() != nil {
		return l.explain(ctx.Err())
	}
	l.show(ctx, "running "+run.Subject())
	run, err := l.qualifyCommit(ctx, run)
	if err != nil {
		return l.explain(err)
	}
	return rule(run)
}

func (l *fixLoop) mayTry(string) error {
	if l.triesLeft == 0 {
		return errors.New("no try is left in this attempt")
	}
	return nil
}

// try runs the failing scenario for the agent, on a commit of its working tree.
func (l *fixLoop) try(ctx workflow.Context, commit string) (fixloop.Run, error) {
	if err := l.mayTry(commit); err != nil {
		return fixloop.Run{}, err
	}
	l.triesLeft--
	ctx, end := workflow.WithCancel(ctx)
	l.endTries = append(l.endTries, end)
	return l.qualifyCommit(ctx, fixloop.Run{Scenario: l.scenario, Commit: commit, Try: l.request.Tries - l.triesLeft})
}

// qualifyCommit makes a child run on the machine that has the commit, and adds it to the current attempt.
func (l *fixLoop) qualifyCommit(ctx workflow.Context, run fixloop.Run) (fixloop.Run, error) {
	attempt, request := l.result.Current(), l.requestFor(run)
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          l.result.Loop + "/" + run.Dir(attempt.Number),
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
		StaticSummary:       fmt.Sprintf("Attempt %d: %s", attempt.Number, run.Subject()),
		Memo:                map[string]any{api.ProjectKey: request.Project, api.CommitKey: request.Commit},
	}), Qualify, request)

	// A cancelled run still restores its faults and signs what it saw.
	ctx = disconnected(ctx)
	var started workflow.Execution
	err := child.GetChildWorkflowExecution().Get(ctx, &started)
	if err != nil {
		return run, err
	}
	run.WorkflowID, run.Execution = started.ID, started.RunID
	place := len(attempt.Runs)
	attempt.Runs = append(attempt.Runs, run)
	if run.Result, err = execution.Result[api.Result](func(result any) error { return child.Get(ctx, result) }); err != nil {
		return run, err
	}

	run.Run, run.Ended = request.RunID(started.RunID), true
	l.lost = run.Unsigned.Has(verdict.MachineLost)
	if run.Signed && !l.lost {
		err = l.execute(ctx, "Verify the run's evidence", act.ExamineRun, l.result.Loop, run.Run, run.Commit).Get(ctx, &run.Verification)
	}
	attempt.Runs[place] = run
	return run, err
}

func (l *fixLoop) requestFor(run fixloop.Run) api.Request {
	request := l.request.First
	request.History, request.Head = request.Repository, request.Commit
	request.Repository, request.Commit, request.Scenarios = l.result.Store, run.Commit, nil
	request.Machine, request.LostAfter, request.Quiet = l.assignment.Machine, l.assignment.LostAfter, true
	if run.Scenario != "" {
		request.Scenarios = []string{run.Scenario}
	}
	if run.Control {
		request.Repeat = fixloop.ControlRepeats
	}
	request.Loop = &api.Loop{ID: l.result.Loop}
	for _, earlier := range l.result.Ended() {
		request.Loop.Runs = append(request.Loop.Runs, earlier.Run)
	}
	return request
}

package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/agent/workspace"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/run/store"
)

// offers is how often a loop is offered before a refusal is final, since another worker may allow its agent.
const offers = 6

// ClaimLoop ties a fix loop to this machine. The assignment's Run is the loop's ID.
func (a *Admission) ClaimLoop(ctx context.Context, request fixloop.Request) (api.Assignment, error) {
	defer heartbeat(ctx)()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return api.Assignment{}, errBusy
	}
	info := activity.GetInfo(ctx)
	execution := info.WorkflowExecution
	id := request.LoopID(execution.RunID)
	assignment, err := a.assignment(store.Claim{Run: id, WorkflowID: execution.ID, Execution: execution.RunID}, info.Namespace)
	if err == nil {
		err = workspace.Claim(a.machine, id, request)
	}
	if errors.Is(err, workspace.ErrAgentNotAllowed) {
		return api.Assignment{}, temporal.NewApplicationErrorWithOptions(err.Error(), string(fixloop.AgentNotAllowed),
			temporal.ApplicationErrorOptions{NonRetryable: info.Attempt >= offers})
	}
	return assignment, classify(ctx, err, func(text string) { slog.Error(text) })
}

// OpenLoop copies the commit into the loop's own store. It is undone by CloseLoop, which keeps the store.
func (a *Activities) OpenLoop(ctx context.Context, loop string) (fixloop.Workspace, error) {
	return inLoop(ctx, a, loop, func(l *workspace.Loop) (fixloop.Workspace, error) { return l.Open(ctx) })
}

// ExamineRun verifies the evidence of one of the loop's runs. Missing or bad evidence is a result, not an error.
func (a *Activities) ExamineRun(ctx context.Context, loop, run, commit string) (fixloop.Verification, error) {
	return inLoop(ctx, a, loop, func(*workspace.Loop) (fixloop.Verification, error) {
		return fixloop.Verify(a.machine.Outcome(run), commit), nil
	})
}

// RunAgent lets the agent work in its clone, and returns its exit code. Its tries go back to the workflow, which keeps their budget.
func (a *Activities) RunAgent(ctx context.Context, task fixloop.Task) (int, error) {
	loop, temporal := activity.GetInfo(ctx).WorkflowExecution, activity.GetClient(ctx)
	try := func(ctx context.Context, commit git.Commit) (run fixloop.Run, _ error) {
		update, err := temporal.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
			WorkflowID: loop.ID, RunID: loop.RunID, UpdateName: api.TryUpdate, Args: []any{commit.ID},
			UpdateID: fmt.Sprintf("%d/%s", task.Attempt, commit.Tree), WaitForStage: client.WorkflowUpdateStageAccepted,
		})
		if err != nil {
			return run, err
		}
		err = update.Get(ctx, &run)
		return run, err
	}
	return inLoop(ctx, a, task.Loop, func(l *workspace.Loop) (int, error) { return l.RunAgent(ctx, task, try) })
}

// CommitChange puts the agent's change on the loop's branch.
func (a *Activities) CommitChange(ctx context.Context, task fixloop.Task) (fixloop.Change, error) {
	return inLoop(ctx, a, task.Loop, func(l *workspace.Loop) (fixloop.Change, error) { return l.Commit(ctx, task) })
}

// CloseLoop removes the clones, and reports whether the branch is now in the requester's repository.
func (a *Activities) CloseLoop(ctx context.Context, loop, branch string) (bool, error) {
	return inLoop(ctx, a, loop, func(l *workspace.Loop) (bool, error) { return l.Close(ctx, branch), nil })
}

func inLoop[T any](ctx context.Context, a *Activities, id string, work func(*workspace.Loop) (T, error)) (result T, err error) {
	defer heartbeat(ctx)()
	loop, err := workspace.Lookup(a.machine, id)
	if err != nil {
		return result, classify(ctx, err, func(text string) { slog.Error(text) })
	}
	crashpoint.At("", "before-"+activity.GetInfo(ctx).ActivityType.Name)
	result, err = work(loop)
	crashpoint.At("", "after-"+activity.GetInfo(ctx).ActivityType.Name)
	return result, classify(ctx, err, loop.Log)
}

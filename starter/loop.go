package starter

import (
	"context"
	"fmt"
	"os"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/workflows/execution"
)

// StartLoop begins a fix loop, or attaches to the one with the same request. Until acknowledge is called it also
// attaches to one that has ended: a command that was killed must not pay for the agent's work twice.
func (s *Starter) StartLoop(ctx context.Context, request fixloop.Request) (h Handle, acknowledge func(), err error) {
	note := s.machine.Home.Path("loops", "unheard", fixloop.Digest(request.WorkflowID())+".json")
	acknowledge = func() { _ = os.Remove(note) }
	if h, found, err := disk.Load[Handle](note); err != nil {
		return h, nil, err
	} else if found {
		info, err := execution.Describe(ctx, s.temporal, h.WorkflowID, h.Execution)
		if info != nil || err != nil {
			return h, acknowledge, err
		}
	}
	run, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: request.WorkflowID(), TaskQueue: api.TaskQueue, WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary: fmt.Sprintf("Fix %s at %.7s with a coding agent", request.First.Project, request.First.Commit),
		Memo:          map[string]any{api.ProjectKey: request.First.Project, api.CommitKey: request.First.Commit},
	}, api.ImproveWorkflow, request)
	if err != nil {
		return h, nil, fmt.Errorf("start the workflow: %w", err)
	}
	h = Handle{WorkflowID: run.GetID(), Execution: run.GetRunID()}
	return h, acknowledge, disk.Save(note, h)
}

// FollowLoop shows the state of a loop at intervals until it ends. While no worker answers, it shows the
// zero Result. It waits out crashes of the worker and of Temporal.
func (s *Starter) FollowLoop(ctx context.Context, h Handle, show func(fixloop.Result)) (fixloop.Result, error) {
	result, err := watch[fixloop.Result](ctx, s, h, func() { show(s.LoopSoFar(ctx, h)) })
	if err == nil {
		show(result)
	}
	return result, err
}

// LoopSoFar asks a loop for its state. That is the zero Result while no worker answers.
func (s *Starter) LoopSoFar(ctx context.Context, h Handle) (sofar fixloop.Result) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	answer, err := s.temporal.QueryWorkflow(ctx, h.WorkflowID, h.Execution, api.StatusQuery)
	if err != nil || answer.Get(&sofar) != nil {
		return fixloop.Result{}
	}
	return sofar
}

// Loops returns the newest loops that Temporal remembers.
func (s *Starter) Loops(ctx context.Context, most int) ([]Listing, error) {
	return s.list(ctx, loops, most)
}

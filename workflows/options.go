// Package workflows holds the order of things: stages, steps, timers and compensation. Every workflow is
// pinned to the build that began it, so this code never replays the history of another version.
package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
)

// All lists the workflows that a worker registers.
func All() []any {
	return []any{Qualify, Explore, Experiment, Teardown, Improve, Push, Announce, FetchEvidence}
}

// These nil pointers only name activities. Their methods are never called here.
var (
	act       *activities.Activities
	admission *activities.Admission
)

const (
	// heartbeatTimeout is how soon a dead worker is noticed, and its work offered to its successor.
	heartbeatTimeout = 8 * time.Second
	// baseTimeout bounds one attempt at an activity. It exceeds every time limit of the harness's own,
	// such as the ten minutes to create a cluster. The contract's time limits are added by allowing.
	baseTimeout = 30 * time.Minute
	// queueTimeout is how long a run may wait for a worker to admit it.
	queueTimeout = 24 * time.Hour
)

// options set an activity's queue, timeouts and retries.
type options func(ctx workflow.Context, a api.Assignment, summary string) workflow.Context

// onMachine prepares an activity for the run's machine. Errors are retried for eight seconds, and findings never.
// A cancellation waits for the activity, so that an undo cannot overtake its mutation.
func onMachine(ctx workflow.Context, a api.Assignment, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              api.MachineQueue(a.Machine),
		ScheduleToStartTimeout: a.LostAfter,
		StartToCloseTimeout:    baseTimeout,
		HeartbeatTimeout:       heartbeatTimeout,
		WaitForCancellation:    true,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: 6},
		Summary:                summary,
	})
}

// forFetch retries for a minute and a half, because a git server can be away for longer than a local call.
func forFetch(ctx workflow.Context, a api.Assignment, summary string) workflow.Context {
	policy := temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 30 * time.Second, MaximumAttempts: 10}
	return workflow.WithRetryPolicy(onMachine(ctx, a, summary), policy)
}

// forBuild makes few attempts, because each is expensive, and spreads them over half a minute for a registry's sake.
func forBuild(ctx workflow.Context, a api.Assignment, summary string) workflow.Context {
	policy := temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 5, MaximumInterval: 30 * time.Second, MaximumAttempts: 4}
	return workflow.WithRetryPolicy(onMachine(ctx, a, summary), policy)
}

// forUndo retries a restoration or a teardown for about three minutes, because giving up leaves something behind.
func forUndo(ctx workflow.Context, a api.Assignment, summary string) workflow.Context {
	policy := temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 10 * time.Second, MaximumAttempts: 24}
	return workflow.WithRetryPolicy(onMachine(ctx, a, summary), policy)
}

// allowing extends an activity's timeout by the time that the contract gives its work. The activity
// enforces that limit itself and reports a finding, so the timeout only ends one that is stuck.
func allowing(ctx workflow.Context, limit time.Duration) workflow.Context {
	return workflow.WithStartToCloseTimeout(ctx, baseTimeout+limit)
}

// forClaim offers a run again and again, until a worker on the queue has room for it.
func forClaim(ctx workflow.Context, queue string, lostAfter time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              queue,
		ScheduleToStartTimeout: lostAfter,
		ScheduleToCloseTimeout: queueTimeout,
		StartToCloseTimeout:    baseTimeout,
		HeartbeatTimeout:       heartbeatTimeout,
		WaitForCancellation:    true,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 2 * time.Second},
		Summary:                "Find a worker with room",
	})
}

// onAnyMachine retries an activity on the shared queue until the time is up.
func onAnyMachine(ctx workflow.Context, summary string, within time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              api.TaskQueue,
		ScheduleToCloseTimeout: within,
		HeartbeatTimeout:       heartbeatTimeout,
		RetryPolicy:            &temporal.RetryPolicy{MaximumInterval: time.Minute},
		Summary:                summary,
	})
}

// forMessage retries a notification until it is stale.
func forMessage(ctx workflow.Context, queue, summary string, staleAfter time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              queue,
		ScheduleToCloseTimeout: staleAfter,
		StartToCloseTimeout:    30 * time.Second,
		RetryPolicy:            &temporal.RetryPolicy{MaximumInterval: time.Minute},
		Summary:                summary,
	})
}

// disconnected returns a context for work that must also happen after a cancellation.
func disconnected(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

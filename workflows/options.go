// Package workflows holds the order of things: stages, steps, timers and compensation.
package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
)

// These only name activities. They are never called.
var (
	act       *activities.Activities
	admission *activities.Admission
)

const (
	// A dead worker is noticed after this long, and its work is offered to its successor.
	heartbeatTimeout = 8 * time.Second
	// Each activity bounds itself by the contract's own time limits. This only ends one that is stuck.
	backstop = 24 * time.Hour
)

// options is either on or forUndo.
type options func(ctx workflow.Context, a api.Assignment, summary string) workflow.Context

// on prepares an activity for the run's machine. It is retried only when we could not find out, and a
// cancellation waits for it, so that an undo never overtakes its mutation.
func on(ctx workflow.Context, a api.Assignment, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              api.MachineQueue(a.Machine),
		ScheduleToStartTimeout: a.LostAfter,
		StartToCloseTimeout:    backstop,
		HeartbeatTimeout:       heartbeatTimeout,
		WaitForCancellation:    true,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: 6},
		Summary:                summary,
	})
}

// forUndo is on for a restoration or a teardown. Giving up would leave something behind, so it waits out
// about three minutes of errors, where other work gets eight seconds.
func forUndo(ctx workflow.Context, a api.Assignment, summary string) workflow.Context {
	patient := temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 10 * time.Second, MaximumAttempts: 24}
	return workflow.WithRetryPolicy(on(ctx, a, summary), patient)
}

// forClaim waits as long as it takes for a worker to have room.
func forClaim(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              api.TaskQueue,
		ScheduleToCloseTimeout: backstop,
		HeartbeatTimeout:       heartbeatTimeout,
		WaitForCancellation:    true,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 2 * time.Second},
		Summary:                "Find a worker with room",
	})
}

// forClaimOn is forClaim for one machine, or for any where none is named.
func forClaimOn(ctx workflow.Context, machine string, lostAfter time.Duration) workflow.Context {
	if ctx = forClaim(ctx); machine == "" {
		return ctx
	}
	return workflow.WithScheduleToStartTimeout(workflow.WithTaskQueue(ctx, api.MachineQueue(machine)), lostAfter)
}

// forMessage retries a notification for as long as it is still news.
func forMessage(ctx workflow.Context, queue, summary string, staleAfter time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              queue,
		ScheduleToCloseTimeout: staleAfter,
		StartToCloseTimeout:    30 * time.Second,
		RetryPolicy:            &temporal.RetryPolicy{MaximumInterval: time.Minute},
		Summary:                summary,
	})
}

// disconnected is for the work that must happen after a cancellation too.
func disconnected(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

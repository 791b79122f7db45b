package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

// deployment is the Temporal worker deployment. Each build of the program is one version of it.
const deployment = "shakedown"

// A rollout does what Temporal leaves to a deployment's operator. It chooses the build that gets new
// workflows, and terminates those whose build is gone, which would otherwise wait for ever.
type rollout struct {
	temporal client.Client
	build    string
	// grace is how long another build may have no worker before it is gone. It is 0 for a local Temporal,
	// which has no other worker.
	grace time.Duration
	// promote is true until this build has been made the current one.
	promote bool
	// absentSince holds the time at which each other build was first seen without a worker.
	absentSince map[string]time.Time
}

// begin terminates the machine's own runs that another build began, since only this machine could
// continue them. A worker that has runs to resume was restarted and not upgraded, so it does not promote.
func (r *rollout) begin(ctx context.Context, active []store.Claim) error {
	r.promote = true
	for _, claim := range active {
		if claim.Invitation != nil {
			continue // its lead can go on without this machine
		}
		terminated, err := r.terminateIf(ctx, claim.WorkflowID, claim.Execution, func(string) bool { return true })
		if err != nil {
			return err
		}
		r.promote = r.promote && terminated
	}
	_, err := r.sweep(ctx, time.Now())
	return err
}

// reconcile sweeps, and then makes this build current if it is newly started or the current one is gone.
func (r *rollout) reconcile(ctx context.Context, now time.Time) error {
	needed, err := r.sweep(ctx, now)
	if err == nil && needed {
		_, err = r.temporal.WorkerDeploymentClient().GetHandle(deployment).SetCurrentVersion(ctx,
			client.WorkerDeploymentSetCurrentVersionOptions{BuildID: r.build, IgnoreMissingTaskQueues: true, AllowNoPollers: true})
	}
	r.promote = r.promote && err != nil
	return err
}

// sweep terminates the workflows whose build is gone, and reports whether this build should become current.
func (r *rollout) sweep(ctx context.Context, now time.Time) (promote bool, err error) {
	queue, err := r.temporal.DescribeTaskQueue(ctx, api.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return false, fmt.Errorf("list the workers: %w", err)
	}
	polling := map[string]bool{}
	for _, poller := range queue.GetPollers() {
		build := poller.GetDeploymentOptions().GetBuildId()
		polling[build] = true
		delete(r.absentSince, build)
	}
	gone := func(build string) bool {
		// The first release pinned nothing, so Temporal would hand its workflows to the current build.
		if build == "" || r.grace == 0 {
			return true
		}
		if _, seen := r.absentSince[build]; !seen && !polling[build] {
			r.absentSince[build] = now
		}
		return !polling[build] && now.Sub(r.absentSince[build]) >= r.grace
	}
	for info, err := range execution.List(ctx, r.temporal, `ExecutionStatus = "Running" AND TaskQueue = "`+api.TaskQueue+`"`) {
		if err == nil {
			_, err = r.terminateIf(ctx, info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId(), gone)
		}
		if err != nil {
			return false, err
		}
	}
	current := queue.GetVersioningInfo().GetCurrentDeploymentVersion().GetBuildId()
	return current != r.build && (r.promote || gone(current)), nil
}

// terminateIf terminates a running workflow if another build began it and that build is gone.
func (r *rollout) terminateIf(ctx context.Context, workflowID, runID string, gone func(build string) bool) (bool, error) {
	info, err := execution.Describe(ctx, r.temporal, workflowID, runID)
	build := info.GetVersioningInfo().GetDeploymentVersion().GetBuildId()
	// A workflow gets its build, and its first reset point, when a worker completes its first task.
	begun := build != "" || len(info.GetAutoResetPoints().GetPoints()) > 0
	if !execution.IsRunning(info) || !begun || build == r.build || !gone(build) {
		return false, err
	}
	slog.Warn("ending a workflow whose version is gone", "workflow", workflowID, "build", build)
	err = r.temporal.TerminateWorkflow(ctx, workflowID, runID, execution.VersionGone)
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return true, nil
	}
	return true, err
}

// run reconciles until the context ends. It retries an error soon, since new runs may be waiting.
func (r *rollout) run(ctx context.Context) {
	for ctx.Err() == nil {
		wait := 15 * time.Second
		if err := r.reconcile(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("could not update the worker deployment", "error", err)
			wait = time.Second
		}
		_ = sleep.For(ctx, wait)
	}
}

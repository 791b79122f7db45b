// Package activities adapts a machine's work to Temporal: one activity for each mutation, and one for each undo.
package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Activities run on the machine that holds a run.
type Activities struct{ machine *runner.Machine }

// New binds the activities to a machine.
func New(machine *runner.Machine) *Activities { return &Activities{machine: machine} }

// inRun does one piece of a run's work, heartbeating so that a crash is noticed and a cancellation arrives.
func inRun[T any](ctx context.Context, a *Activities, id string, work func(*runner.Run) (T, error)) (T, error) {
	defer heartbeat(ctx)()
	info := activity.GetInfo(ctx)
	_, experiment, _ := strings.Cut(info.WorkflowExecution.ID, id+"/")
	crashpoint.At(experiment, "before-"+info.ActivityType.Name)
	var result T
	run, err := a.machine.Run(id)
	if err == nil {
		result, err = work(run)
		crashpoint.At(experiment, "after-"+info.ActivityType.Name)
	}
	return result, classify(ctx, err, func(text string) {
		if run != nil {
			run.Files.Log(store.HarnessLog).Print(text)
		}
	})
}

func doInRun(ctx context.Context, a *Activities, id string, work func(*runner.Run, context.Context) error) error {
	_, err := inRun(ctx, a, id, func(run *runner.Run) (struct{}, error) { return struct{}{}, work(run, ctx) })
	return err
}

// classify decides what history learns of an error. A finding is a result, so it is never retried. Any
// other error's text may quote a URL or a payload, so it goes to the machine's log instead.
func classify(ctx context.Context, err error, log func(string)) error {
	finding, known := verdict.AsFinding(err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case known:
		return temporal.NewNonRetryableApplicationError(finding.Sentence(), string(finding.Code), nil, finding)
	}
	name := activity.GetInfo(ctx).ActivityType.Name
	log(fmt.Sprintf("%s: %v", name, err))
	return errors.New(name + " did not finish; `shakedown logs` on the run's machine says why")
}

func heartbeat(ctx context.Context) (stop func()) {
	// A cancelled activity goes on heartbeating until it has returned.
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		_ = wait.PollUntilContextCancel(beating, 2*time.Second, false, func(context.Context) (bool, error) {
			activity.RecordHeartbeat(ctx)
			return false, nil
		})
	}()
	return stop
}

// FindingOf says what an activity's error means for the verdict. It is empty for nil.
func FindingOf(err error) verdict.Finding {
	var finding verdict.Finding
	var activity *temporal.ActivityError
	var application *temporal.ApplicationError
	var timeout *temporal.TimeoutError
	switch {
	case err == nil:
	case temporal.IsCanceledError(err):
		finding = verdict.Found(verdict.Cancelled, "the run was cancelled")
	case errors.As(err, &timeout) && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START:
		finding = verdict.Found(verdict.MachineLost, "the run's machine stopped taking work")
	case errors.As(err, &activity) && activity.RetryState() == enumspb.RETRY_STATE_CANCEL_REQUESTED && timeout != nil:
		// The worker died before it heard of the cancellation, and Temporal does not offer the work again.
		finding = verdict.Found(verdict.Cancelled, "the run was cancelled")
	case timeout != nil:
		finding = verdict.Found(verdict.HarnessError, "an activity kept timing out")
	case !errors.As(err, &application):
		finding = verdict.Found(verdict.HarnessError, "a workflow or activity was ended from outside")
	case application.Details(&finding) != nil || finding.Code == "":
		finding = verdict.Found(verdict.HarnessError, "%s", application.Message())
	}
	return finding
}

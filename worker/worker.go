// Package worker builds and runs the Temporal worker, and the local Temporal for those who have no other.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/workflows"
)

// Options are a worker's limits.
type Options struct {
	// Namespace is Temporal's.
	Namespace string
	// Runs is how many runs it takes at once.
	Runs int
	// LostAfter is how long its runs wait for it to come back.
	LostAfter time.Duration
	// UI is the address of Temporal's UI, for links.
	UI string
}

// A Worker serves one machine.
type Worker struct {
	machine   *runner.Machine
	temporal  client.Client
	admission *activities.Admission
	pollers   []temporalworker.Worker
}

// Own makes this process the machine's only worker. Two would each hold half of an experiment.
func Own(machine *runner.Machine) (release func(), err error) {
	release, err = filelock.TryLock(machine.Home.Path("worker.lock"))
	if errors.Is(err, filelock.ErrLocked) {
		return nil, fmt.Errorf("a worker is already using %s (%w); stop it, or give this one its own SHAKEDOWN_HOME", machine.Home.Dir, err)
	}
	return release, err
}

// Start begins to take work. The caller must own the machine.
func Start(ctx context.Context, machine *runner.Machine, temporal client.Client, options Options) (*Worker, error) {
	w := &Worker{machine: machine, temporal: temporal}
	w.admission = activities.NewAdmission(machine, temporal, activities.AdmissionOptions{
		Runs: options.Runs, UI: options.UI, LostAfter: options.LostAfter, Searchable: registerAttributes(ctx, temporal, options.Namespace),
	})
	tuning := temporalworker.Options{
		// A cancellation reaches an activity only with a heartbeat's answer.
		MaxHeartbeatThrottleInterval: time.Second,
		// A workflow that was cached by a dead worker moves on after this long.
		StickyScheduleToStartTimeout: 2 * time.Second,
		// The default of one second mistakes a machine that is busy starting pods for a deadlock.
		DeadlockDetectionTimeout: 30 * time.Second,
	}
	work := activities.New(machine)

	shared := temporalworker.New(temporal, api.TaskQueue, tuning)
	shared.RegisterWorkflow(workflows.Qualify)
	shared.RegisterWorkflow(workflows.Experiment)
	shared.RegisterWorkflow(workflows.Improve)
	shared.RegisterWorkflow(workflows.Announce)
	shared.RegisterWorkflow(workflows.FetchEvidence)
	shared.RegisterWorkflow(workflows.Push)
	shared.RegisterActivity(w.admission.Identify)
	shared.RegisterActivity(w.admission.AwaitRun)
	shared.RegisterActivity(w.admission.Claim)
	shared.RegisterActivity(w.admission.ClaimLoop)
	shared.RegisterActivity(work.Notify)
	shared.RegisterActivity(work.SetCommitStatus)

	tuning.DisableWorkflowWorker = true
	own := temporalworker.New(temporal, api.MachineQueue(machine.ID), tuning)
	own.RegisterActivity(work)
	own.RegisterActivity(w.admission.Claim)

	for _, poller := range []temporalworker.Worker{own, shared} {
		if err := poller.Start(); err != nil {
			w.Stop()
			return nil, fmt.Errorf("start the worker: %w", err)
		}
		w.pollers = append(w.pollers, poller)
	}
	return w, nil
}

// Stop leaves work in progress to the next worker on this machine.
func (w *Worker) Stop() {
	for _, poller := range w.pollers {
		poller.Stop()
	}
}

// drainGrace keeps the machine's queue served after its last run, for that run's news and evidence.
const drainGrace = 5 * time.Second

// Drain takes no more runs, and returns when those in progress have ended, or the context has.
func (w *Worker) Drain(ctx context.Context) {
	w.admission.Close()
	lastBusy := time.Now()
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		if active, err := activities.Active(ctx, w.machine, w.temporal); err != nil || len(active) > 0 {
			lastBusy = time.Now()
		}
		return time.Since(lastBusy) >= drainGrace, nil
	})
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func searchAttributes() []string {
	return []string{api.ProjectKey, api.CommitKey, api.RunKey, api.VerdictKey}
}

// registerAttributes reports whether workflows may set our search attributes. One that Temporal does
// not know would block them, rollback included.
func registerAttributes(ctx context.Context, temporal client.Client, namespace string) bool {
	err := addAttributes(ctx, temporal, namespace)
	if err != nil {
		// Another worker may have added them at the same moment.
		err = addAttributes(ctx, temporal, namespace)
	}
	if err != nil {
		slog.Warn("runs will have no search attributes", "error", err)
	}
	return err == nil
}

func addAttributes(ctx context.Context, temporal client.Client, namespace string) error {
	known, err := temporal.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	missing := map[string]enumspb.IndexedValueType{}
	for _, name := range searchAttributes() {
		if known.GetCustomAttributes()[name] != enumspb.INDEXED_VALUE_TYPE_KEYWORD {
			missing[name] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
		}
	}
	if err == nil && len(missing) > 0 {
		_, err = temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	}
	return err
}

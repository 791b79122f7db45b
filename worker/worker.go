// Package worker builds and runs the Temporal worker, and the local Temporal for those who have no other.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/run/peer"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/workflows"
)

// Options configure a worker.
type Options struct {
	// Build identifies the program. A workflow stays with the build that began it.
	Build string
	// Namespace is the Temporal namespace.
	Namespace string
	// Runs is how many runs it takes at once.
	Runs int
	// LostAfter is how long its runs wait for it to come back, or 0 for no limit.
	LostAfter time.Duration
	// UI is the address of Temporal's UI, for links.
	UI string
	// Listener is where other workers reach this one, to assist its searches. It may be nil.
	Listener net.Listener
}

// A Worker serves one machine.
type Worker struct {
	admission *activities.Admission
	stops     []func()
}

// Own makes this process the machine's only worker. Two would split an experiment's activities between them.
func Own(machine *runner.Machine) (release func(), err error) {
	release, err = filelock.TryLock(machine.Home.Path("worker.lock"))
	if errors.Is(err, filelock.ErrLocked) {
		return nil, fmt.Errorf("a worker is already using %s (%w); stop it, or give this one its own SHAKEDOWN_HOME", machine.Home.Dir, err)
	}
	return release, err
}

// Start begins to take work. The caller must own the machine.
func Start(ctx context.Context, machine *runner.Machine, temporal client.Client, options Options) (*Worker, error) {
	// The heap is small until a long run's evidence is signed, and by default would then grow to twice what that needs.
	debug.SetGCPercent(50)
	identity, err := peer.Identify(machine.Home)
	if err != nil {
		return nil, err
	}
	if machine.Shared {
		machine.FleetFailures = activities.FleetFailures
	}
	w, self := &Worker{}, api.Peer{Key: identity.Key()}
	if options.Listener != nil {
		self.Address, w.stops = options.Listener.Addr().String(), []func(){machine.Lead(options.Listener, identity)}
	}
	w.admission = activities.NewAdmission(machine, temporal, activities.AdmissionOptions{
		Runs: options.Runs, UI: options.UI, LostAfter: options.LostAfter, Peer: self, Searchable: registerAttributes(ctx, temporal, options.Namespace),
	})
	versions := &rollout{temporal: temporal, build: options.Build, grace: options.LostAfter, absentSince: map[string]time.Time{}}
	active, err := w.admission.Active(ctx)
	if err == nil {
		err = versions.begin(ctx, active)
	}
	if err != nil {
		return nil, fmt.Errorf("end the runs of other versions: %w", err)
	}

	tuning := temporalworker.Options{
		// A cancellation reaches an activity only with a heartbeat's answer.
		MaxHeartbeatThrottleInterval: time.Second,
		// A workflow that was cached by a dead worker moves on after this long.
		StickyScheduleToStartTimeout: 2 * time.Second,
		// The default of one second mistakes a machine that is busy starting pods for a deadlock.
		DeadlockDetectionTimeout: 30 * time.Second,
	}
	// Only the evidence queue is served without a version.
	evidence := temporalworker.New(temporal, api.EvidenceQueue(machine.ID), activitiesOnly(tuning))
	tuning.DeploymentOptions = temporalworker.DeploymentOptions{
		UseVersioning:             true,
		Version:                   temporalworker.WorkerDeploymentVersion{DeploymentName: deployment, BuildID: options.Build},
		DefaultVersioningBehavior: workflow.VersioningBehaviorPinned,
	}
	own := temporalworker.New(temporal, api.MachineQueue(machine.ID), activitiesOnly(tuning))
	shared := temporalworker.New(temporal, api.TaskQueue, tuning)

	work := activities.New(machine)
	evidence.RegisterActivity(work.ReadEvidence)
	evidence.RegisterActivity(work.SetCommitStatus)
	own.RegisterActivity(work)
	own.RegisterActivity(w.admission.Claim)
	for _, activity := range []any{w.admission.Identify, w.admission.AwaitRun, w.admission.Claim, w.admission.ClaimLoop, w.admission.Assist, work.Notify, work.SetCommitStatus} {
		shared.RegisterActivity(activity)
	}
	for _, definition := range workflows.All() {
		shared.RegisterWorkflow(definition)
	}
	for _, poller := range []temporalworker.Worker{shared, own, evidence} {
		if err := poller.Start(); err != nil {
			w.Stop()
			return nil, fmt.Errorf("start the worker: %w", err)
		}
		w.stops = append(w.stops, poller.Stop)
	}
	reconciling, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.stops = append(w.stops, stop)
	go versions.run(reconciling)
	go wait.UntilWithContext(reconciling, (&janitor{machine: machine, temporal: temporal}).round, 5*time.Second)
	return w, nil
}

func activitiesOnly(options temporalworker.Options) temporalworker.Options {
	options.DisableWorkflowWorker = true
	return options
}

// Stop leaves work in progress to the next worker on this machine.
func (w *Worker) Stop() {
	for _, stop := range w.stops {
		stop()
	}
}

// drainGrace keeps the machine's queue served after its last run, for that run's notifications and evidence.
const drainGrace = 5 * time.Second

// Drain takes no more runs, and returns when those in progress have ended, or the context has.
func (w *Worker) Drain(ctx context.Context) {
	w.admission.Close()
	lastBusy := time.Now()
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		if active, err := w.admission.Active(ctx); err != nil || len(active) > 0 {
			lastBusy = time.Now()
		}
		return time.Since(lastBusy) >= drainGrace, nil
	})
}

var searchAttributes = []string{api.ProjectKey, api.CommitKey, api.RunKey, api.VerdictKey}

// registerAttributes reports whether workflows may set our search attributes. One that Temporal does
// not know would block them, rollback included.
func registerAttributes(ctx context.Context, temporal client.Client, namespace string) bool {
	err := addAttributes(ctx, temporal, namespace)
	if err != nil {
		// Another worker may have added them at the same moment.
		err = addAttributes(ctx, temporal, namespace)
	}
	if err != nil {
		// Temporal Cloud lets only its own tools add them. A query is refused unless each of them exists.
		query := strings.Join(searchAttributes, ` = "" AND `) + ` = ""`
		if _, absent := temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: namespace, Query: query}); absent == nil {
			return true
		}
		slog.Warn("runs will have no search attributes", "error", err)
	}
	return err == nil
}

func addAttributes(ctx context.Context, temporal client.Client, namespace string) error {
	known, err := temporal.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	missing := map[string]enumspb.IndexedValueType{}
	for _, name := range searchAttributes {
		if known.GetCustomAttributes()[name] != enumspb.INDEXED_VALUE_TYPE_KEYWORD {
			missing[name] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
		}
	}
	if err == nil && len(missing) > 0 {
		_, err = temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	}
	return err
}

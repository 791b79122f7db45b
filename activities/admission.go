package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

// Admission decides which runs a machine takes. Its activities are on the queue that all workers share.
type Admission struct {
	machine  *runner.Machine
	temporal client.Client
	options  AdmissionOptions

	mu     sync.Mutex
	closed bool
}

// AdmissionOptions describe a worker to the runs that it takes.
type AdmissionOptions struct {
	// Runs is how many runs it takes at once.
	Runs int
	// Searchable says that Temporal knows our search attributes.
	Searchable bool
	// UI is the address of Temporal's UI, or empty.
	UI string
	// LostAfter is how long a run waits for this machine before giving it up.
	LostAfter time.Duration
	// Peer is how other workers know this one.
	Peer api.Peer
}

// NewAdmission admits runs to a machine until it is closed.
func NewAdmission(machine *runner.Machine, temporal client.Client, options AdmissionOptions) *Admission {
	return &Admission{machine: machine, temporal: temporal, options: options}
}

var errBusy = temporal.NewApplicationErrorWithOptions("waiting for a free worker", "busy",
	temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})

// Claim takes the run, or fails so that Temporal offers it again, to any worker.
func (a *Admission) Claim(ctx context.Context, request api.Request) (api.Assignment, error) {
	return a.admit(ctx, store.Claim{Run: request.RunID(activity.GetInfo(ctx).WorkflowExecution.RunID), Request: request})
}

func (a *Admission) admit(ctx context.Context, claim store.Claim) (api.Assignment, error) {
	defer heartbeat(ctx)()
	a.mu.Lock()
	defer a.mu.Unlock()
	info := activity.GetInfo(ctx)
	claim.Started, claim.WorkflowID, claim.Execution = time.Now().UTC(), info.WorkflowExecution.ID, info.WorkflowExecution.RunID
	active, err := a.Active(ctx)
	ours := slices.ContainsFunc(active, func(c store.Claim) bool { return c.Run == claim.Run })
	if err == nil && !ours && (a.closed || len(active) >= a.options.Runs) {
		return api.Assignment{}, errBusy
	}
	assignment, settingsErr := a.assignment(claim, info.Namespace)
	err = errors.Join(err, settingsErr)
	if err == nil {
		err = a.machine.Claim(claim)
	}
	return assignment, classify(ctx, err, func(text string) { slog.Error(text) })
}

func (a *Admission) assignment(claim store.Claim, namespace string) (api.Assignment, error) {
	settings, err := a.machine.Home.Settings()
	assignment := api.Assignment{
		Run: claim.Run, Machine: a.machine.ID, LostAfter: a.options.LostAfter, Searchable: a.options.Searchable, Peer: a.options.Peer,
		Statuses: settings.GitHub.Token.IsSet() && claim.Request.GitHub != "",
	}
	if ui := strings.TrimSuffix(a.options.UI, "/"); ui != "" {
		assignment.Link = fmt.Sprintf("%s/namespaces/%s/workflows/%s/%s", ui, url.PathEscape(namespace), url.PathEscape(claim.WorkflowID), claim.Execution)
	}
	if settings.Telegram.Token.IsSet() && !claim.Request.Rehearse {
		assignment.UpdateEvery = settings.Telegram.Interval()
	}
	return assignment, err
}

// Close refuses all further runs.
func (a *Admission) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
}

// Active lists the machine's runs whose workflows are running. A run whose workflow was terminated keeps
// its environment for `recover`, and is dropped from memory.
func (a *Admission) Active(ctx context.Context) ([]store.Claim, error) {
	active, ended, err := execution.Unfinished(ctx, a.temporal, a.machine.Store)
	for _, claim := range ended {
		a.machine.Forget(claim.Run)
	}
	return active, err
}

// Identify reads a pushed commit's project and contract, which make up its run's workflow ID.
func (a *Admission) Identify(ctx context.Context, request api.Request) (api.Request, error) {
	defer heartbeat(ctx)()
	identified, err := commit.Identify(ctx, request)
	return identified, classify(ctx, err, func(text string) { slog.Error(text, "repository", request.GitHub, "commit", request.Commit) })
}

// AwaitRun waits for the result of the newest run with a workflow ID. One that reached no verdict is inconclusive.
func (a *Admission) AwaitRun(ctx context.Context, workflowID string) (result api.Result, err error) {
	defer heartbeat(ctx)()
	run := a.temporal.GetWorkflow(ctx, workflowID, "")
	result, err = execution.Result[api.Result](func(result any) error { return run.Get(ctx, result) })
	if _, closed := errors.AsType[*temporal.WorkflowExecutionError](err); closed {
		return api.Result{}, nil
	}
	return result, classify(ctx, err, func(text string) { slog.Error(text) })
}

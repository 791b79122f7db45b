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

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
)

// An Admission takes runs for one machine. Its activity is on the queue that all workers share.
type Admission struct {
	machine  *runner.Machine
	temporal client.Client
	options  AdmissionOptions

	mu     sync.Mutex
	closed bool
}

// AdmissionOptions describe a worker to the runs that it takes.
type AdmissionOptions struct {
	// Runs is how many it takes at once.
	Runs int
	// Searchable says that Temporal knows our search attributes.
	Searchable bool
	// UI is the address of Temporal's UI, or empty.
	UI string
	// LostAfter is how long a run waits for this machine before giving it up.
	LostAfter time.Duration
}

// NewAdmission makes a admission.
func NewAdmission(machine *runner.Machine, temporal client.Client, options AdmissionOptions) *Admission {
	return &Admission{machine: machine, temporal: temporal, options: options}
}

// Claim takes the run, or fails so that Temporal offers it again, to any worker.
func (d *Admission) Claim(ctx context.Context, request api.Request) (api.Assignment, error) {
	defer heartbeat(ctx)()
	d.mu.Lock()
	defer d.mu.Unlock()
	info := activity.GetInfo(ctx)
	claim := store.Claim{
		Run: request.RunID(info.WorkflowExecution.RunID), Request: request, Started: time.Now().UTC(),
		WorkflowID: info.WorkflowExecution.ID, Execution: info.WorkflowExecution.RunID,
	}
	active, err := Active(ctx, d.machine, d.temporal)
	ours := slices.ContainsFunc(active, func(c store.Claim) bool { return c.Run == claim.Run })
	if err == nil && !ours && (d.closed || len(active) >= d.options.Runs) {
		return api.Assignment{}, temporal.NewApplicationErrorWithOptions("waiting for a free worker", "busy",
			temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	}
	assignment, settingsErr := d.assignment(claim, info.Namespace)
	if err = errors.Join(err, settingsErr); err == nil {
		err = d.machine.Claim(claim)
	}
	return assignment, classify(ctx, err, func(text string) { slog.Error(text) })
}

func (d *Admission) assignment(claim store.Claim, namespace string) (api.Assignment, error) {
	settings, err := d.machine.Home.Settings()
	a := api.Assignment{
		Run: claim.Run, Machine: d.machine.ID, LostAfter: d.options.LostAfter, Searchable: d.options.Searchable,
		Link:     Link(d.options.UI, namespace, claim.WorkflowID, claim.Execution),
		Statuses: settings.GitHub.Token.IsSet() && claim.Request.GitHub != "",
	}
	if settings.Telegram.Token.IsSet() && !claim.Request.Rehearse {
		a.UpdateEvery = settings.Telegram.Interval()
	}
	return a, err
}

// Link is a workflow's page in Temporal's UI, or empty where the UI's address is not known.
func Link(ui, namespace, workflowID, execution string) string {
	if ui == "" {
		return ""
	}
	return fmt.Sprintf("%s/namespaces/%s/workflows/%s/%s", strings.TrimSuffix(ui, "/"), url.PathEscape(namespace), url.PathEscape(workflowID), execution)
}

// Close refuses all further runs.
func (d *Admission) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

// Active lists a machine's runs whose workflows are still going. A run whose workflow was terminated
// keeps its environment for `recover`, but not its place or its memory.
func Active(ctx context.Context, machine *runner.Machine, temporal client.Client) ([]store.Claim, error) {
	unfinished, err := machine.Unfinished()
	if err != nil {
		return nil, err
	}
	var active []store.Claim
	for _, claim := range unfinished {
		described, err := temporal.DescribeWorkflow(ctx, claim.WorkflowID, claim.Execution)
		if _, gone := errors.AsType[*serviceerror.NotFound](err); err != nil && !gone {
			return nil, fmt.Errorf("ask Temporal about run %s: %w", claim.Run, err)
		}
		if err == nil && described.Status == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
			active = append(active, claim)
		} else {
			machine.Forget(claim.Run)
		}
	}
	return active, nil
}

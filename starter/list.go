package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Listing is one run as Temporal lists it.
type Listing struct {
	Run     string `json:"run"`
	Project string `json:"project"`
	Commit  string `json:"commit"`
	// State is running, a verdict, or how a workflow with no verdict ended.
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	Handle
}

// Running is the State of a run in progress.
const Running = "running"

// List gives the newest runs: those that Temporal remembers, and the older ones whose evidence this machine holds.
func (s *Starter) List(ctx context.Context, most int) ([]Listing, error) {
	listings := []Listing{}
	err := s.walk(ctx, qualifications, func(l Listing) bool {
		listings = append(listings, l)
		return len(listings) < most
	})
	claims, claimsErr := s.machine.Runs()
	for _, claim := range claims {
		if len(listings) < most && !slices.ContainsFunc(listings, func(l Listing) bool { return l.Run == claim.Run }) {
			listings = append(listings, s.forgotten(claim))
		}
	}
	slices.SortStableFunc(listings, func(a, b Listing) int { return b.Started.Compare(a.Started) })
	return listings, errors.Join(err, claimsErr)
}

// forgotten lists a run that Temporal no longer knows, so it has no execution.
func (s *Starter) forgotten(claim store.Claim) Listing {
	return Listing{
		Run: claim.Run, Project: claim.Request.Project, Commit: claim.Request.Commit, Started: claim.Started,
		State: s.machine.Outcome(claim.Run).Outcome.Verdict.String(), Handle: Handle{WorkflowID: claim.WorkflowID},
	}
}

// Find looks a run up by its ID.
func (s *Starter) Find(ctx context.Context, run string) (found Listing, err error) {
	if held, err := s.machine.Lookup(run); err == nil {
		listing, err := s.describe(ctx, Handle{WorkflowID: held.WorkflowID, Execution: held.Execution})
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
			return s.forgotten(held.Claim), nil
		}
		return listing, err
	}
	// Temporal's list lags a moment behind a run that has just been started.
	deadline := time.Now().Add(2 * time.Second)
	err = wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		if time.Now().After(deadline) {
			return false, fmt.Errorf("there is no run %q; `shakedown status` lists them", run)
		}
		err := s.walk(ctx, qualifications, func(l Listing) bool {
			if l.Run == run {
				found = l
			}
			return l.Run != run
		})
		return found.Run != "", err
	})
	return found, err
}

// FindRunning finds the run that is named, or else the only one in progress.
func (s *Starter) FindRunning(ctx context.Context, named []string) (Listing, error) {
	if len(named) > 0 {
		found, err := s.Find(ctx, named[0])
		if err == nil && found.State != Running {
			err = fmt.Errorf("run %s has already ended: %s", found.Run, found.State)
		}
		return found, err
	}
	running, err := s.running(ctx)
	if err == nil && len(running) != 1 {
		err = fmt.Errorf("%d runs are in progress; name one from `shakedown status`", len(running))
	}
	if err != nil {
		return Listing{}, err
	}
	return running[0], nil
}

func (s *Starter) running(ctx context.Context) (running []Listing, err error) {
	err = s.walk(ctx, qualifications+` AND ExecutionStatus = "Running"`, func(l Listing) bool {
		running = append(running, l)
		return true
	})
	return running, err
}

// Result is that of a run which has ended.
func (s *Starter) Result(ctx context.Context, l Listing) (api.Result, error) {
	if l.Execution != "" {
		return Await[api.Result](ctx, s, l.Handle)
	}
	run := s.machine.Outcome(l.Run)
	if run.Version == 0 {
		return api.Result{}, fmt.Errorf("run %s left no evidence, and Temporal no longer knows it; see `shakedown recover`", l.Run)
	}
	return api.Result{Run: l.Run, Machine: s.machine.ID, Outcome: run.Outcome, Signed: true}, nil
}

const qualifications = `WorkflowType = "Qualify"`

func (s *Starter) walk(ctx context.Context, query string, more func(Listing) bool) error {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 200}
	for {
		page, err := s.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return fmt.Errorf("list the runs: %w", err)
		}
		for _, w := range page.GetExecutions() {
			if !more(listingOf(w)) {
				return nil
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return nil
		}
	}
}

func (s *Starter) describe(ctx context.Context, h Handle) (Listing, error) {
	described, err := s.temporal.DescribeWorkflow(ctx, h.WorkflowID, h.Execution)
	if err != nil {
		return Listing{}, err
	}
	return listingOf(described.RawResponse.GetWorkflowExecutionInfo()), nil
}

func listingOf(w *workflowpb.WorkflowExecutionInfo) Listing {
	l := Listing{
		Project: memo(w.GetMemo(), api.ProjectKey), Commit: memo(w.GetMemo(), api.CommitKey),
		State: strings.ToLower(w.GetStatus().String()), Started: w.GetStartTime().AsTime(),
		Handle: Handle{WorkflowID: w.GetExecution().GetWorkflowId(), Execution: w.GetExecution().GetRunId()},
	}
	l.Run = api.Request{Project: l.Project, Commit: l.Commit}.RunID(l.Execution)
	if status := w.GetStatus(); status == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED || status == enumspb.WORKFLOW_EXECUTION_STATUS_FAILED {
		l.State = cmp.Or(memo(w.GetMemo(), api.VerdictKey), "inconclusive")
	}
	return l
}

func memo(m *commonpb.Memo, key string) (value string) {
	_ = converter.GetDefaultDataConverter().FromPayload(m.GetFields()[key], &value)
	return value
}

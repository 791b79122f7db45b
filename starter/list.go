package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	enumspb "go.temporal.io/api/enums/v1"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

// A Listing is one run or fix loop as Temporal lists it.
type Listing struct {
	Run     string `json:"run"`
	Project string `json:"project"`
	Commit  string `json:"commit"`
	// State is running, a verdict, or how a workflow with no verdict ended.
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	Handle
	IsLoop bool `json:"-"`
}

// Running is the State of a run in progress.
const Running = "running"

const (
	qualifications = `WorkflowType = "Qualify"`
	loops          = `WorkflowType = "Improve"`
	either         = `WorkflowType IN ("Qualify", "Improve")`
)

// List returns the newest runs: those that Temporal remembers, and older ones whose evidence this machine holds.
func (s *Starter) List(ctx context.Context, most int) ([]Listing, error) {
	listings, err := s.list(ctx, qualifications, most)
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

// Find looks a run or a loop up by its ID.
func (s *Starter) Find(ctx context.Context, run string) (Listing, error) {
	if held, err := s.machine.Lookup(run); err == nil {
		listing, err := s.describe(ctx, Handle{WorkflowID: held.WorkflowID, Execution: held.Execution})
		if errors.Is(err, errForgotten) {
			return s.forgotten(held.Claim), nil
		}
		return listing, err
	}
	// Temporal's list lags a moment behind a run that has just been started.
	return backoff.Retry(ctx, func() (Listing, error) {
		for info, err := range execution.List(ctx, s.temporal, either) {
			if err != nil {
				return Listing{}, backoff.Permanent(err)
			} else if execution.ID(info) == run {
				return s.listingOf(ctx, info), nil
			}
		}
		return Listing{}, fmt.Errorf("there is no run %q; `shakedown status` lists them", run)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(pollEvery)), backoff.WithMaxElapsedTime(2*time.Second))
}

// FindRunning finds the run or loop that is named, or else the only one in progress. A loop stands for its runs.
func (s *Starter) FindRunning(ctx context.Context, named []string) (Listing, error) {
	if len(named) > 0 {
		found, err := s.Find(ctx, named[0])
		if err == nil && found.State != Running {
			err = fmt.Errorf("run %s has already ended: %s", found.Run, found.State)
		}
		return found, err
	}
	running, err := s.list(ctx, either+` AND ExecutionStatus = "Running"`, math.MaxInt)
	for _, loop := range slices.Clone(running) {
		running = slices.DeleteFunc(running, func(l Listing) bool { return loop.IsLoop && strings.HasPrefix(l.WorkflowID, loop.Run+"/") })
	}
	if err == nil && len(running) != 1 {
		err = fmt.Errorf("%d runs are in progress; name one from `shakedown status`", len(running))
	}
	if err != nil {
		return Listing{}, err
	}
	return running[0], nil
}

// Result waits for a run's result.
func (s *Starter) Result(ctx context.Context, l Listing) (api.Result, error) {
	if l.Execution != "" {
		return inconclusiveIfGone(await[api.Result](ctx, s, l.Handle))
	}
	run := s.machine.Outcome(l.Run)
	if run.Version == 0 {
		return api.Result{}, fmt.Errorf("run %s left no evidence, and Temporal no longer knows it; see `shakedown recover`", l.Run)
	}
	return api.Result{Run: l.Run, Machine: s.machine.ID, Outcome: run.Outcome, Signed: true}, nil
}

func (s *Starter) list(ctx context.Context, query string, most int) ([]Listing, error) {
	listings := []Listing{}
	for info, err := range execution.List(ctx, s.temporal, query) {
		if err != nil || len(listings) == most {
			return listings, err
		}
		listings = append(listings, s.listingOf(ctx, info))
	}
	return listings, nil
}

var errForgotten = errors.New("the run is no longer known to Temporal")

func (s *Starter) describe(ctx context.Context, h Handle) (Listing, error) {
	info, err := execution.Describe(ctx, s.temporal, h.WorkflowID, h.Execution)
	if info == nil {
		return Listing{}, cmp.Or(err, errForgotten)
	}
	return s.listingOf(ctx, info), nil
}

func (s *Starter) listingOf(ctx context.Context, info *execution.Info) Listing {
	l := Listing{
		Run: execution.ID(info), Project: execution.Memo[string](info, api.ProjectKey), Commit: execution.Memo[string](info, api.CommitKey),
		State: strings.ToLower(info.GetStatus().String()), Started: info.GetStartTime().AsTime(), IsLoop: execution.IsLoop(info),
		Handle: Handle{WorkflowID: info.GetExecution().GetWorkflowId(), Execution: info.GetExecution().GetRunId()},
	}
	switch status := info.GetStatus(); {
	case status == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED || status == enumspb.WORKFLOW_EXECUTION_STATUS_FAILED:
		l.State = cmp.Or(execution.Memo[string](info, api.VerdictKey), verdict.Inconclusive.String())
	case status == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED && execution.LostItsVersion(ctx, s.temporal, l.WorkflowID, l.Execution):
		l.State = verdict.Inconclusive.String()
	}
	return l
}

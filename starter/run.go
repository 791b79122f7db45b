package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

// A Handle names one execution of a workflow.
type Handle struct {
	WorkflowID string `json:"workflow_id"`
	Execution  string `json:"execution"`
}

// Start begins a run, or attaches to the one that is already qualifying the same thing.
func (s *Starter) Start(ctx context.Context, request api.Request) (Handle, error) {
	run, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: request.WorkflowID(), TaskQueue: api.TaskQueue,
		WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            request.Summary(),
		Memo:                     map[string]any{api.ProjectKey: request.Project, api.CommitKey: request.Commit},
	}, api.QualifyWorkflow, request)
	if err != nil {
		return Handle{}, fmt.Errorf("start the workflow: %w", err)
	}
	return Handle{WorkflowID: run.GetID(), Execution: run.GetRunID()}, nil
}

// Status asks a run how far it has come, leaving out the events that the caller has.
func (s *Starter) Status(ctx context.Context, h Handle, since int) (status api.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	answer, err := s.temporal.QueryWorkflow(ctx, h.WorkflowID, h.Execution, api.StatusQuery, since)
	if err != nil {
		return status, fmt.Errorf("no worker answers for the run: %w", err)
	}
	return status, answer.Get(&status)
}

// pollEvery is often enough for a person watching, and puts little load on the worker.
const pollEvery = 400 * time.Millisecond

// Follow shows a run's progress until it ends. It waits out crashes of the worker and of Temporal.
func (s *Starter) Follow(ctx context.Context, h Handle, show func(api.Status), waiting func(why string)) (api.Result, error) {
	seen, answeredAt, warned, why := 0, time.Now(), false, "Waiting for a worker that has room for this run."
	poll := func() (admitted bool) {
		status, err := s.Status(ctx, h, seen)
		if err == nil {
			seen += len(status.Events)
			show(status)
		}
		return status.Run != ""
	}
	result, err := watch[api.Result](ctx, s, h, func() {
		if poll() {
			answeredAt, warned, why = time.Now(), false, "Waiting for a worker to answer: the one that holds this run is busy or away."
		} else if !warned && time.Since(answeredAt) > 4*time.Second {
			warned = true
			waiting(why)
		}
	})
	if !errors.Is(err, errVersionGone) {
		poll()
	}
	return inconclusiveIfGone(result, err)
}

// watch awaits a workflow's result, and meanwhile calls poll at intervals and keeps the local stack alive.
func watch[T any](ctx context.Context, s *Starter, h Handle, poll func()) (none T, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var result T
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = await[T](ctx, s, h)
		ended <- err
	}()
	for {
		select {
		case err := <-ended:
			return result, err
		case <-time.After(pollEvery):
		}
		if err := s.ensureStack(ctx); err != nil {
			return none, err
		}
		poll()
	}
}

var errVersionGone = verdict.Found(verdict.HarnessError, "%s; `shakedown recover` lists what it left behind", execution.VersionGone)

// inconclusiveIfGone gives a result to a run that lost its version, since its workflow could not return one.
func inconclusiveIfGone(result api.Result, err error) (api.Result, error) {
	if errors.Is(err, errVersionGone) {
		return api.Unsigned(errVersionGone), nil
	}
	return result, err
}

// await waits for a workflow's result, and retries if the connection breaks.
func await[T any](ctx context.Context, s *Starter, h Handle) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		run := s.temporal.GetWorkflow(ctx, h.WorkflowID, h.Execution)
		result, err := execution.Result[T](func(result any) error { return run.Get(ctx, result) })
		_, closed := errors.AsType[*temporal.WorkflowExecutionError](err)
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		if temporal.IsTerminatedError(err) && execution.LostItsVersion(ctx, s.temporal, h.WorkflowID, h.Execution) {
			err = backoff.Permanent(errVersionGone)
		} else if ctx.Err() == nil && (closed || unknown) {
			err = backoff.Permanent(fmt.Errorf("the workflow ended with no verdict (%w); `shakedown recover` lists what it left behind", err))
		}
		return result, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(pollEvery)), backoff.WithMaxElapsedTime(0))
}

// Cancel asks a run to stop. It restores its faults, signs what it saw and tears down first.
func (s *Starter) Cancel(ctx context.Context, h Handle) error {
	return s.temporal.CancelWorkflow(ctx, h.WorkflowID, h.Execution)
}

// CancelWithRetry cancels a run, and keeps trying while Temporal is unreachable.
func (s *Starter) CancelWithRetry(ctx context.Context, h Handle) {
	_ = wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) { return s.Cancel(ctx, h) == nil, nil })
}

// Abandon cancels a run, and waits until it has ended.
func (s *Starter) Abandon(ctx context.Context, h Handle) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.CancelWithRetry(ctx, h)
	_, err := s.Follow(ctx, h, func(api.Status) {}, func(string) {})
	return err
}

// Active lists this machine's runs that are in progress.
func (s *Starter) Active(ctx context.Context) ([]store.Claim, error) {
	active, _, err := execution.Unfinished(ctx, s.temporal, s.machine)
	return active, err
}

// Evidence gets a run's evidence from the machine that signed it.
func (s *Starter) Evidence(ctx context.Context, result api.Result) (signed store.Signed, err error) {
	if result.Machine == s.machine.ID {
		run, err := s.machine.Lookup(result.Run)
		if err != nil {
			return signed, err
		}
		return run.Evidence()
	}
	for chunk := (api.Chunk{}); !chunk.Last; {
		in := api.FetchInput{Run: result.Run, Machine: result.Machine, Offset: len(signed.Envelope)}
		fetch, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: fmt.Sprintf("%s/evidence/%d", in.Run, in.Offset), TaskQueue: api.TaskQueue, WorkflowExecutionTimeout: 2 * time.Minute,
			WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING, StaticSummary: "Send evidence to another machine",
		}, api.FetchEvidenceWorkflow, in)
		if err == nil {
			err = fetch.Get(ctx, &chunk)
		}
		if err != nil {
			return signed, fmt.Errorf("fetch the evidence from machine %s: %w", result.Machine, err)
		}
		signed.Envelope, signed.PublicKey, signed.Found = append(signed.Envelope, chunk.Data...), chunk.PublicKey, chunk.Found
	}
	return signed, nil
}

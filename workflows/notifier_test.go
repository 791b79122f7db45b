package workflows

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram"
)

// A newsday is a run on the test clock whose CI takes 35 minutes, and what came of it.
type newsday struct {
	quiet bool
	// outage is how long Telegram is down from the start.
	outage time.Duration
	// experiment is the result of the run's one scenario.
	experiment api.ExperimentResult

	messages []string
	took     time.Duration
	result   api.Result
}

func (n *newsday) pass(t *testing.T) *newsday {
	t.Helper()
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	start := env.Now()
	env.SetStartTime(start)
	answer := func(work any, names ...string) {
		for _, name := range names {
			env.RegisterActivityWithOptions(work, activity.RegisterOptions{Name: name, DisableAlreadyRegisteredCheck: true})
		}
	}
	answer(func(api.Request) (api.Assignment, error) {
		return api.Assignment{Run: "run", Machine: "machine", UpdateEvery: 10 * time.Minute}, nil
	}, "Claim")
	answer(func(string) (api.Candidate, error) {
		return api.Candidate{Parallel: 1, Scenarios: []api.Outline{{Name: "slow"}}}, nil
	}, "Checkout")
	answer(func(string) (api.StageResult, error) { return api.StageResult{}, nil }, "RunCI", "BuildImages", "RunE2E")
	answer(func(api.ExperimentID) (api.StageResult, error) { return api.StageResult{}, nil }, "Deploy")
	answer(func(string) error { return nil }, "CreateCluster", "ImportImages", "StartRig", "Undeploy")
	answer(func(_ string, stages []evidence.Stage) (api.Result, error) {
		return api.Result{Signed: true, Outcome: evidence.Outcome{Verdict: stages[len(stages)-1].Verdict}}, nil
	}, "Report")
	answer(func(string) (bool, error) { return false, nil }, "Teardown")
	var mu sync.Mutex
	answer(func(_ context.Context, u telegram.Update) error {
		mu.Lock()
		defer mu.Unlock()
		if env.Now().Sub(start) < n.outage {
			return errors.New("telegram is down")
		}
		n.messages = append(n.messages, strings.TrimSpace(fmt.Sprintf("%v %s %s %s", u.Elapsed, u.Moment, u.Stage, u.Reason)))
		return nil
	}, "Notify")
	env.RegisterWorkflow(Announce)
	env.RegisterWorkflowWithOptions(func(workflow.Context, ExperimentInput) (api.ExperimentResult, error) {
		return n.experiment, nil
	}, workflow.RegisterOptions{Name: "Experiment"})
	env.OnActivity("RunCI", mock.Anything).After(35*time.Minute).Return(api.StageResult{}, nil)

	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		n.result, _ = Qualify(ctx, api.Request{Quiet: n.quiet})
		n.took = elapsed(ctx)
		return nil
	})
	if err := env.GetWorkflowError(); err != nil {
		t.Fatal(err)
	}
	return n
}

func (n *newsday) expect(t *testing.T, v verdict.Verdict, messages ...string) {
	t.Helper()
	if n.result.Verdict != v || n.took != 35*time.Minute {
		t.Errorf("want %s after 35m, got %s after %v", v, n.result.Verdict, n.took)
	}
	if !slices.Equal(n.messages, messages) {
		t.Errorf("want the messages %q, got %q", messages, n.messages)
	}
}

func TestNewsKeepsItsRhythmThroughALongActivity(t *testing.T) {
	day := newsday{experiment: judge.ResultOf(nil)}
	day.pass(t).expect(t, verdict.Passed, "0s start ci", "10m0s progress ci", "20m0s progress ci", "30m0s progress ci", "35m0s end report")
}

func TestNewsOutageChangesNothing(t *testing.T) {
	// Only the update that is still current is sent once Telegram is back.
	passing := newsday{experiment: judge.ResultOf(nil), outage: 22 * time.Minute}
	passing.pass(t).expect(t, verdict.Passed, "20m0s progress ci", "30m0s progress ci", "35m0s end report")

	outlasting := newsday{experiment: judge.ResultOf(nil), outage: 37 * time.Minute}
	outlasting.pass(t).expect(t, verdict.Passed, "35m0s end report")

	endless := newsday{experiment: judge.ResultOf(nil), outage: 24 * time.Hour}
	endless.pass(t).expect(t, verdict.Passed)
}

func TestNewsOfAQuietRunIsOnlyAFailedRollback(t *testing.T) {
	day := newsday{quiet: true, experiment: judge.ResultOf(verdict.Findings{{Code: verdict.RollbackFailed}})}
	day.pass(t).expect(t, verdict.Inconclusive, "35m0s rollback_failed chaos slow")
}

//go:build real

package workflows_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A take is one path through a workflow.
type take struct {
	workflow, path string
	input          any
	script         *script
	// cancelAt names the activity during which the workflow is cancelled.
	cancelAt string
}

func takes() []take {
	shopWith := func() *script { return newScript(outline("baseline", "start"), controlled("killed")) }
	stuck := func(s *script) *script {
		return s.say("RestoreFault", nil, temporal.NewNonRetryableApplicationError("it hangs", "scripted", nil))
	}
	loud, fromGitHub, rehearsal := shopWith(), shop, shop
	loud.assignment.UpdateEvery, loud.assignment.Statuses = time.Second, true
	fromGitHub.GitHub, fromGitHub.Branch, rehearsal.Rehearse = "acme/shop", "main", true
	trial := workflows.ExperimentInput{Assignment: loud.assignment, Scenario: controlled("killed"), Control: true}
	return []take{
		{"Qualify", "passed", fromGitHub, loud, ""},
		{"Qualify", "red-ci", shop, shopWith().say("RunCI", api.StageResult{Findings: found(verdict.CIFailed)}, nil), ""},
		{"Qualify", "cancelled", shop, newScript(outline("killed", "start inject wait restore")), "Observe"},
		{"Qualify", "rehearsal", rehearsal, newScript(outline("baseline", "start")), ""},
		{"Experiment", "passed", trial, newScript(), ""},
		{"Experiment", "cancelled", trial, newScript(), "InjectFault"},
		{"Experiment", "rollback-failed", trial, stuck(newScript()), ""},
		{"Explore", "passed", workflows.ExploreInput{Place: api.Place{Assignment: loud.assignment, Parallel: 2}}, searching(3, nil), ""},
		{"Explore", "cancelled", workflows.ExploreInput{Place: api.Place{Assignment: loud.assignment, Parallel: 2}}, searching(3, nil), "InjectFault"},
		{"Teardown", "passed", loud.assignment, newScript(), ""},
		{"Announce", "status", workflows.Announcement{Queue: api.TaskQueue, Status: &api.CommitStatus{Ended: true}}, newScript(), ""},
		{"FetchEvidence", "chunk", api.FetchInput{Run: "shop-1", Machine: "m1"}, newScript().say("ReadEvidence", api.Chunk{Last: true}, nil), ""},
		{"Push", "qualified", api.PushInput{Request: fromGitHub, Supersedes: "earlier"}, shopWith().say("Identify", fromGitHub, nil), ""},
		{"Improve", "qualified", fixloop.Request{First: shop, Attempts: 2, Timeout: time.Hour}, mended(), ""},
	}
}

// mended fails its first run, and passes once the agent has had its turn.
func mended() *script {
	s := newScript(outline("baseline", "start")).say("RunAgent", 0, nil).say("CommitChange", fixloop.Change{Commit: "mended", Tree: "second"}, nil)
	fixed := func() bool { return slices.Contains(s.called(), "RunAgent") }
	s.answers["Claim"] = func(ctx context.Context, _ json.RawMessage) (any, error) {
		assignment := s.assignment
		assignment.Run = activity.GetInfo(ctx).WorkflowExecution.RunID
		return assignment, nil
	}
	s.answers["Report"] = func(context.Context, json.RawMessage) (any, error) {
		result := api.Result{Signed: true}
		if result.Verdict, result.Qualifies = verdict.Failed, fixed(); fixed() {
			result.Verdict = verdict.Passed
		}
		return result, nil
	}
	s.answers["ExamineRun"] = func(context.Context, json.RawMessage) (any, error) {
		if fixed() {
			return fixloop.Verification{Verified: true, Tree: "second"}, nil
		}
		return fixloop.Verification{Verified: true, Tree: "first", Failed: "baseline"}, nil
	}
	return s
}

// A restarted worker resumes a run by replaying its history, so each workflow must be deterministic.
func TestWorkflowsReplayTheirOwnHistories(t *testing.T) {
	program, err := programs.Path(t.Context(), "temporal", os.Stderr)
	must(t, err)
	server, err := testsuite.StartDevServer(t.Context(), testsuite.DevServerOptions{
		ExistingPath: program, LogLevel: "error", ClientOptions: &client.Options{Logger: quiet},
		ExtraArgs: []string{"--dynamic-config-value", "frontend.enableServerVersionCheck=false", "--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000"},
	})
	must(t, err)
	defer func() { _ = server.Stop() }()
	histories := map[string]*historypb.History{}
	for _, take := range takes() {
		t.Run(take.workflow+"."+take.path, func(t *testing.T) {
			history, r := take.record(t, server.Client()), replayer(t)
			histories[take.workflow+"."+take.path] = history
			registerWorkflows(r)
			must(t, r.ReplayWorkflowHistory(quiet, history))
		})
	}

	// The test environment cannot refuse a child's ID as a server does. The commit has its run from Push.qualified.
	t.Run("a second push reuses the commit's run", func(t *testing.T) {
		other := api.Result{Run: "shop-1", Machine: "m1", Outcome: evidence.Outcome{Verdict: verdict.Passed}}
		s := newScript().say("Identify", pushed(), nil).say("AwaitRun", other, nil)
		take{"Push", "again", api.PushInput{Request: pushed()}, s, ""}.record(t, server.Client())
		s.wantOrder(t, "Identify AwaitRun")
		s.wantNone(t, "Claim")
	})

	t.Run("a changed workflow is noticed", func(t *testing.T) {
		r := replayer(t)
		r.RegisterWorkflowWithOptions(func(ctx workflow.Context, request api.Request) (api.Result, error) {
			request.Rehearse = true
			return workflows.Qualify(ctx, request)
		}, workflow.RegisterOptions{Name: api.QualifyWorkflow})
		if err := r.ReplayWorkflowHistory(quiet, histories["Qualify.passed"]); err == nil || !strings.Contains(err.Error(), "TMPRL1100") {
			t.Errorf("want a workflow that skips its stages to be nondeterministic, got %v", err)
		}
	})
}

func (k take) record(t *testing.T, c client.Client) *historypb.History {
	id := k.workflow + "." + k.path
	k.script.answers[k.cancelAt] = func(ctx context.Context, _ json.RawMessage) (any, error) {
		for err := c.CancelWorkflow(ctx, id, ""); err == nil && ctx.Err() == nil; {
			activity.RecordHeartbeat(ctx)
			select {
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
		return nil, cmp.Or(ctx.Err(), errors.New("the workflow could not be cancelled"))
	}
	for _, queue := range []string{api.TaskQueue, api.MachineQueue("m1"), api.EvidenceQueue("m1")} {
		w := worker.New(c, queue, worker.Options{DeadlockDetectionTimeout: time.Minute, MaxHeartbeatThrottleInterval: 100 * time.Millisecond})
		registerWorkflows(w)
		k.script.register(w)
		must(t, w.Start())
		defer w.Stop()
	}
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: api.TaskQueue}, k.workflow, k.input)
	must(t, err)
	t.Log(run.Get(t.Context(), nil), k.script.called())
	var history historypb.History
	for events := c.GetWorkflowHistory(t.Context(), id, run.GetRunID(), false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		must(t, err)
		history.Events = append(history.Events, event)
	}
	return &history
}

func replayer(t *testing.T) worker.WorkflowReplayer {
	r, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	must(t, err)
	return r
}

func registerWorkflows(registry interface{ RegisterWorkflow(any) }) {
	for _, w := range workflows.All() {
		registry.RegisterWorkflow(w)
	}
}

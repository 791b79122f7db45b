//go:build record

package workflows_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows"
)

var from = flag.String("from", "", "the address of a Temporal whose newest ended workflows are stored too")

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
	loud, pushed, rehearsal := shopWith(), shop, shop
	loud.assignment.UpdateEvery, loud.assignment.Statuses = time.Second, true
	pushed.GitHub, pushed.Branch, rehearsal.Rehearse = "acme/shop", "main", true
	trial := workflows.ExperimentInput{Assignment: loud.assignment, Scenario: controlled("killed"), Control: true}
	return []take{
		{"Qualify", "passed", pushed, loud, ""},
		{"Qualify", "red-ci", shop, shopWith().say("RunCI", api.StageResult{Findings: found(verdict.CIFailed)}, nil), ""},
		{"Qualify", "cancelled", shop, newScript(outline("killed", "start inject wait restore")), "Observe"},
		{"Qualify", "rehearsal", rehearsal, newScript(outline("baseline", "start")), ""},
		{"Experiment", "passed", trial, newScript(), ""},
		{"Experiment", "cancelled", trial, newScript(), "InjectFault"},
		{"Experiment", "rollback-failed", trial, stuck(newScript()), ""},
		{"Announce", "status", workflows.Announcement{Queue: api.TaskQueue, Status: &api.CommitStatus{Ended: true}}, newScript(), ""},
		{"FetchEvidence", "chunk", api.FetchInput{Run: "shop-1", Machine: "m1"}, newScript().say("ReadEvidence", api.Chunk{Last: true}, nil), ""},
		{"Push", "qualified", api.PushInput{Request: pushed, Supersedes: "earlier"}, shopWith().say("Identify", pushed, nil), ""},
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

func TestRecordHistories(t *testing.T) {
	program, err := programs.Path(t.Context(), "temporal", os.Stderr)
	must(t, err)
	server, err := testsuite.StartDevServer(t.Context(), testsuite.DevServerOptions{
		ExistingPath: program, LogLevel: "error", ClientOptions: &client.Options{Logger: quiet},
		ExtraArgs: []string{"--dynamic-config-value", "frontend.enableServerVersionCheck=false"},
	})
	must(t, err)
	defer func() { _ = server.Stop() }()
	for _, take := range takes() {
		t.Run(take.workflow+"."+take.path, func(t *testing.T) { take.record(t, server.Client()) })
	}
	if *from == "" {
		return
	}
	other, err := client.Dial(client.Options{HostPort: *from, Logger: quiet})
	must(t, err)
	defer other.Close()
	ended, err := other.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: `ExecutionStatus = "Completed"`})
	must(t, err)
	for _, w := range slices.Backward(ended.GetExecutions()) {
		store(t, other, w.GetExecution().GetWorkflowId(), w.GetExecution().GetRunId(), w.GetType().GetName()+".live")
	}
}

func (k take) record(t *testing.T, c client.Client) {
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
	for _, queue := range []string{api.TaskQueue, api.MachineQueue("m1")} {
		w := worker.New(c, queue, worker.Options{DeadlockDetectionTimeout: time.Minute, MaxHeartbeatThrottleInterval: 100 * time.Millisecond})
		registerWorkflows(w)
		k.script.register(w)
		must(t, w.Start())
		defer w.Stop()
	}
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: api.TaskQueue, WorkflowTaskTimeout: time.Minute}, k.workflow, k.input)
	must(t, err)
	t.Log(run.Get(t.Context(), nil), k.script.called())
	store(t, c, id, run.GetRunID(), id)
}

var (
	absolutePath = regexp.MustCompile(`"/[^"]*"`)
	// A process's identity is PID@HOST@, and its own task queue is HOST:UUID.
	identity    = regexp.MustCompile(`"\d+@[^"]*"`)
	stickyQueue = regexp.MustCompile(`"[^":]+:([0-9a-f]{8}-[0-9a-f-]{27})"`)
)

func store(t *testing.T, c client.Client, id, execution, name string) {
	var history historypb.History
	for events := c.GetWorkflowHistory(t.Context(), id, execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		must(t, err)
		history.Events = append(history.Events, event)
	}
	must(t, proxy.VisitPayloads(t.Context(), &history, proxy.VisitPayloadsOptions{
		Visitor: func(_ *proxy.VisitPayloadsContext, payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
			for _, payload := range payloads {
				payload.Data = absolutePath.ReplaceAll(payload.GetData(), []byte(`"/path"`))
			}
			return payloads, nil
		},
	}))
	text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(&history)
	must(t, err)
	text = stickyQueue.ReplaceAll(identity.ReplaceAll(text, []byte(`"process"`)), []byte(`"host:$1"`))
	must(t, errors.Join(os.MkdirAll(histories, 0o755), os.WriteFile(filepath.Join(histories, name+".json"), append(text, '\n'), 0o644)))
}

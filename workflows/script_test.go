package workflows_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/shakedown/shakedown/activities"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
	"github.com/shakedown/shakedown/workflows"
	"github.com/shakedown/shakedown/workflows/execution"
)

// A script stands in for every activity. All goes well, except where it is given another answer.
type script struct {
	assignment api.Assignment
	candidate  api.Candidate
	answers    map[string]answer

	mu    sync.Mutex
	calls []string
	// journals holds the state of each experiment's fault, by workflow ID.
	journals map[string]journal.State
	// stages and known are what Report and Judge were last told.
	stages []evidence.Stage
	known  verdict.Findings
}

type answer func(ctx context.Context, first json.RawMessage) (any, error)

func newScript(outlines ...api.Outline) *script {
	return &script{
		assignment: api.Assignment{Run: "shop-1", Machine: "m1", LostAfter: time.Minute},
		candidate:  api.Candidate{Scenarios: outlines, Parallel: 4, Limits: api.Limits{E2E: time.Minute}}, answers: map[string]answer{}, journals: map[string]journal.State{},
	}
}

func (s *script) say(name string, result any, err error) *script {
	s.answers[name] = func(context.Context, json.RawMessage) (any, error) { return result, err }
	return s
}

func (s *script) register(registry worker.ActivityRegistry) {
	for _, owner := range []reflect.Type{reflect.TypeFor[*activities.Activities](), reflect.TypeFor[*activities.Admission]()} {
		for method := range owner.Methods() {
			registry.RegisterActivityWithOptions(func(ctx context.Context, first, second, _ json.RawMessage) (any, error) {
				return s.call(ctx, method.Name, first, second)
			}, activity.RegisterOptions{Name: method.Name})
		}
	}
}

func (s *script) call(ctx context.Context, name string, first, second json.RawMessage) (any, error) {
	usual, err := s.note(activity.GetInfo(ctx).WorkflowExecution.ID, name, second)
	if special := s.answers[name]; special != nil {
		return special(ctx, first)
	}
	return usual, err
}

var journalAfter = map[string]journal.State{
	"PrepareFault": journal.Prepared, "InjectFault": journal.Injecting, "ConfirmFault": journal.Activated, "RestoreFault": journal.Restored,
}

// note records a call, and gives its usual answer.
func (s *script) note(workflowID, name string, second json.RawMessage) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, name)
	switch name {
	case "Claim", "ClaimLoop":
		return s.assignment, nil
	case "Checkout":
		return s.candidate, nil
	case "Judge":
		s.known = nil
		err := decode(second, &s.known)
		return judge.ResultOf(s.known), err
	case "Report":
		s.stages = nil
		err := decode(second, &s.stages)
		var verdicts []verdict.Verdict
		for _, stage := range s.stages {
			verdicts = append(verdicts, stage.Verdict)
		}
		return api.Result{Signed: true, Outcome: evidence.Outcome{Verdict: verdict.Combine(verdicts...)}}, err
	case "Teardown", "CloseLoop":
		return false, nil
	}
	if state, advances := journalAfter[name]; advances {
		s.journals[workflowID] = state
	}
	return api.Progress{Next: api.Continue, Journal: s.journals[workflowID]}, nil
}

func decode(argument json.RawMessage, into any) error {
	if len(argument) == 0 {
		return nil
	}
	return json.Unmarshal(argument, into)
}

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

func (s *script) environment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(quiet)
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(5 * time.Minute).SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: 5 * time.Minute})
	env.RegisterWorkflow(workflows.Experiment)
	env.RegisterWorkflow(workflows.Announce)
	env.RegisterWorkflow(workflows.Explore)
	env.RegisterWorkflow(workflows.Teardown)
	s.register(env)
	return env
}

// cancelAt cancels the workflow while an activity is at work.
func (s *script) cancelAt(env *testsuite.TestWorkflowEnvironment, name string) {
	s.answers[name] = func(context.Context, json.RawMessage) (any, error) {
		env.CancelWorkflow()
		return api.Progress{Next: api.Continue}, nil
	}
}

func (s *script) called() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// wantOrder checks that these were all called, and in this order.
func (s *script) wantOrder(t *testing.T, names string) {
	t.Helper()
	want := strings.Fields(names)
	got := slices.Compact(slices.DeleteFunc(s.called(), func(name string) bool { return !slices.Contains(want, name) }))
	if !slices.Equal(got, want) {
		t.Errorf("want the calls %v, got %v", want, s.called())
	}
}

func (s *script) wantNone(t *testing.T, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if slices.Contains(s.called(), name) {
			t.Errorf("want no %s, got %v", name, s.called())
		}
	}
}

func concluded[T any](t *testing.T, env *testsuite.TestWorkflowEnvironment) T {
	t.Helper()
	result, err := execution.Result[T](env.GetWorkflowResult)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func outline(name, steps string) api.Outline {
	o := api.Outline{Name: name, Hypothesis: "It holds."}
	for step := range strings.FieldsSeq(steps) {
		kind, fault, _ := strings.Cut(step, api.FaultSeparator)
		if o.Steps = append(o.Steps, api.Step{Kind: scenarios.StepKind(kind), Fault: fault}); kind == "inject" {
			o.Fault = "pod-delete of deployment/worker"
		}
	}
	return o
}

func controlled(name string) api.Outline {
	o := outline(name, "start inject wait restore")
	o.HasControl = true
	return o
}

func many(count int) (outlines []api.Outline) {
	for i := range count {
		outlines = append(outlines, controlled(fmt.Sprintf("scenario-%d", i)))
	}
	return outlines
}

func found(code verdict.Code) verdict.Findings {
	return verdict.Findings{verdict.Found(code, "as scripted")}
}

var errMachineGone = temporal.NewTimeoutError(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START, nil)

var shop = api.Request{Project: "shop", Commit: strings.Repeat("a", 40), Contract: "sha256:" + strings.Repeat("c", 64)}

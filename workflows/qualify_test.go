package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows"
)

func qualify(t *testing.T, env *testsuite.TestWorkflowEnvironment, request api.Request) (result api.Result, status api.Status) {
	t.Helper()
	env.ExecuteWorkflow(workflows.Qualify, request)
	answer, err := env.QueryWorkflow(api.StatusQuery, 0)
	if err != nil || answer.Get(&status) != nil {
		t.Fatalf("the status cannot be read: %v", err)
	}
	return concluded[api.Result](t, env), status
}

// told is the stages as Report heard of them.
func (s *script) told() string {
	var words []string
	for _, stage := range s.stages {
		word := stage.Verdict.String()
		if stage.Skipped {
			word = "skipped"
		} else if len(stage.Findings) > 0 {
			word = string(stage.Findings[0].Code)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestQualifyOrdersItsStages(t *testing.T) {
	s := newScript(controlled("killed"), outline("baseline", "start"))
	result, status := qualify(t, s.environment(), shop)
	s.wantOrder(t, "Claim Checkout RunCI Deploy RunE2E DeployExperiment Report Teardown")
	s.wantOrder(t, "Checkout BuildImages ImportImages Deploy RunE2E Undeploy Report")
	s.wantOrder(t, "RunCI DeployAhead DeployExperiment Teardown")
	s.wantOrder(t, "Checkout CreateCluster StartRig ImportImages Report")
	if result.Verdict != verdict.Passed || status.Counts != (api.Counts{Total: 2, Passed: 2}) {
		t.Errorf("want two scenarios that passed, got %s and %+v", result.Verdict, status.Counts)
	}
	if first := slices.IndexFunc(status.Events, func(e api.Event) bool { return e.Experiment != "" }); status.Events[first].Experiment != "baseline" {
		t.Errorf("want the baseline first, got %s", status.Events[first].Experiment)
	}
}

func TestQualifyDeploysOnceWithNoE2E(t *testing.T) {
	s := newScript(controlled("killed"), outline("baseline", "start"))
	s.candidate.Limits.E2E = 0
	var first api.ExperimentID
	s.answers["Deploy"] = func(_ context.Context, in json.RawMessage) (any, error) {
		return api.StageResult{}, json.Unmarshal(in, &first)
	}
	if qualify(t, s.environment(), shop); first.Name() != "baseline" {
		t.Errorf("want the stage to deploy for the baseline, got %+v", first)
	}
	s.wantNone(t, "DeployAhead")
}

func TestQualifySkipsLaterStagesAndNeverReportOrTeardown(t *testing.T) {
	red := func(code verdict.Code) api.StageResult { return api.StageResult{Findings: found(code)} }
	for _, c := range []struct {
		at, never, told string
		result          any
		err             error
		cancel          bool
	}{
		{at: "Checkout", result: red(verdict.ContractUnreviewed), never: "CreateCluster BuildImages ImportImages RunCI Deploy", told: "contract_unreviewed skipped skipped skipped skipped skipped"},
		{at: "RunCI", result: red(verdict.CIFailed), never: "Deploy DeployAhead RunE2E", told: "passed ci_failed skipped skipped skipped skipped"},
		{at: "RunCI", cancel: true, never: "Deploy DeployAhead RunE2E", told: "passed cancelled skipped skipped skipped skipped"},
		{at: "BuildImages", result: red(verdict.BuildFailed), never: "ImportImages Deploy", told: "passed passed build_failed skipped skipped skipped"},
		{at: "CreateCluster", err: errors.New("no room"), never: "ImportImages Deploy", told: "passed passed passed harness_error skipped skipped"},
		{at: "ImportImages", err: errors.New("no room"), never: "Deploy", told: "passed passed passed harness_error skipped skipped"},
		{at: "Deploy", result: red(verdict.DeployFailed), never: "RunE2E", told: "passed passed passed deploy_failed skipped skipped"},
		{at: "RunE2E", result: red(verdict.E2EFailed), told: "passed passed passed passed e2e_failed skipped"},
	} {
		t.Run(c.at, func(t *testing.T) {
			s := newScript(controlled("killed")).say(c.at, c.result, c.err)
			env := s.environment()
			if c.cancel {
				s.cancelAt(env, c.at)
			}
			if qualify(t, env, shop); s.told() != c.told {
				t.Errorf("want the stages %s, got %s", c.told, s.told())
			}
			s.wantOrder(t, c.at+" Report Teardown")
			s.wantNone(t, c.never+" DeployExperiment")
			if calls := s.called(); c.result != nil && slices.Contains(calls[slices.Index(calls, c.at)+1:], c.at) {
				t.Errorf("a red stage was given another chance: %v", calls)
			}
		})
	}
}

func TestQualifyDoesNotPassWithoutItsScenarios(t *testing.T) {
	for want, s := range map[verdict.Verdict]*script{
		verdict.Inconclusive: newScript(),
		verdict.Failed:       newScript(many(2)...).say("Judge", judge.ResultOf(found(verdict.ContractViolated)), nil),
	} {
		if result, _ := qualify(t, s.environment(), shop); result.Verdict != want {
			t.Errorf("want %s, got %s after %s", want, result.Verdict, s.told())
		}
	}
}

func TestQualifyRehearsesWithNoCluster(t *testing.T) {
	s, request := newScript(controlled("killed")), shop
	request.Rehearse = true
	if qualify(t, s.environment(), request); s.told() != "passed passed" || s.stages[1].Name != evidence.Chaos {
		t.Errorf("want only checkout and chaos, got %+v", s.stages)
	}
	s.wantNone(t, "RunCI BuildImages CreateCluster Deploy RunE2E")
}

func TestQualifyCancelledInChaosRestoresAndStartsNoMore(t *testing.T) {
	s := newScript(outline("a", "start inject wait restore"), outline("b", "start inject wait restore"))
	s.candidate.Parallel = 1
	env := s.environment()
	s.cancelAt(env, "Observe")
	if qualify(t, env, shop); !strings.HasSuffix(s.told(), " cancelled") {
		t.Errorf("want a cancelled chaos stage, got %s", s.told())
	}
	s.wantOrder(t, "DeployExperiment InjectFault RestoreFault Judge Report Teardown")
}

func TestQualifyHoldsTheParallelLimit(t *testing.T) {
	for _, c := range []struct{ asked, copies, want int }{{want: 4}, {copies: 3, want: 2}, {asked: 4, copies: 3, want: 4}} {
		s, request := newScript(many(4)...).say("Deploy", api.StageResult{Copies: c.copies}, nil), shop
		request.Parallel = c.asked
		_, status := qualify(t, s.environment(), request)
		var open, most int
		for _, e := range status.Events {
			if e.Experiment != "" && e.State == api.Started {
				open++
			} else if e.Experiment != "" && e.Ends() {
				open--
			}
			most = max(most, open)
		}
		if most != c.want || status.Counts.Passed != 4 {
			t.Errorf("%+v: got %d at once, and %+v", c, most, status.Counts)
		}
	}
}

func TestAQuietExperimentGivesUpItsPlace(t *testing.T) {
	for room, want := range map[int]int{1: 1, 3: 3} {
		s := newScript(many(4)...).say("Converge", api.Progress{Next: api.Continue, Quiet: true}, nil)
		s.candidate.Parallel, s.candidate.MaxNamespaces = 1, room
		env := s.environment()
		env.OnActivity("WatchQuiet", mock.Anything, mock.Anything, mock.Anything, mock.Anything).After(time.Minute).Return(api.Progress{}, nil)
		_, status := qualify(t, env, shop)
		var open, busy, most int
		for _, e := range status.Events {
			switch {
			case e.Experiment == "":
			case e.State == api.Started:
				open, busy = open+1, busy+1
			case e.State == api.Settled:
				busy--
			case e.Ends():
				open--
			}
			if most = max(most, open); busy > 1 {
				t.Fatal("two experiments were busy at once")
			}
		}
		if most != want {
			t.Errorf("with room for %d: want %d namespaces at once, got %d", room, want, most)
		}
	}
}

func TestQualifyGivesUpALostMachine(t *testing.T) {
	for _, at := range []string{"RunCI", "Observe"} {
		s := newScript(many(2)...).say(at, nil, errMachineGone)
		s.candidate.Parallel = 1
		if result, _ := qualify(t, s.environment(), shop); result.Signed || result.Verdict != verdict.Inconclusive || !slices.Contains(result.Codes, verdict.MachineLost) {
			t.Errorf("%s: want an unsigned machine_lost, got %+v", at, result)
		}
		s.wantNone(t, "RunUnharmed Report Teardown")
	}
}

func TestQualifyKeepsAViolationThatCouldNotBeSigned(t *testing.T) {
	s := newScript(many(1)...).say("Judge", judge.ResultOf(found(verdict.ContractViolated)), nil).say("Report", nil, errors.New("disk full"))
	if result, _ := qualify(t, s.environment(), shop); result.Signed || result.Verdict != verdict.Failed || !slices.Contains(result.Codes, verdict.ContractViolated) {
		t.Errorf("want an unsigned failure, got %+v", result)
	}
	s.wantOrder(t, "Report Teardown")
}

func TestQualifySaysWhatTeardownLeft(t *testing.T) {
	s := newScript(many(1)...).say("RestoreFault", nil, errors.New("it hangs")).say("Teardown", true, nil)
	if result, _ := qualify(t, s.environment(), shop); !result.Kept || result.Verdict != verdict.Inconclusive {
		t.Errorf("want an environment that is kept, got %+v", result)
	}
	s = newScript(many(1)...).say("Teardown", nil, errors.New("a finalizer"))
	if result, _ := qualify(t, s.environment(), shop); !result.Unsigned.Has(verdict.TeardownIncomplete) {
		t.Errorf("want teardown_incomplete, got %+v", result)
	}
}

func TestQualifyHandsOverTheTeardownOfAWarmCluster(t *testing.T) {
	s := newScript(many(1)...).say("Report", api.Result{Signed: true, TearingDown: true}, nil)
	env, children := s.environment(), []string{}
	env.SetOnChildWorkflowStartedListener(func(info *workflow.Info, _ workflow.Context, _ converter.EncodedValues) {
		children = append(children, info.WorkflowExecution.ID)
	})
	result, status := qualify(t, env, shop)
	if last := status.Events[len(status.Events)-1]; !result.TearingDown || last.State != api.HandedOver || !slices.Contains(children, api.TeardownID("shop-1")) {
		t.Errorf("want a teardown that goes on, got %+v after %+v, with the children %v", result, last, children)
	}
}

func TestTeardownSaysWhatItLeft(t *testing.T) {
	for _, stuck := range []error{nil, errors.New("a finalizer")} {
		s := newScript().say("Teardown", false, stuck)
		env := s.environment()
		env.ExecuteWorkflow(workflows.Teardown, s.assignment)
		if left := concluded[verdict.Findings](t, env); left.Has(verdict.TeardownIncomplete) != (stuck != nil) || (env.GetWorkflowError() == nil) != (stuck == nil) {
			t.Errorf("with %v: got %v and %v", stuck, left, env.GetWorkflowError())
		}
	}
}

// The test environment keeps no history, so this counts the worst case: every arrival gets a workflow task of its own.
func TestQualifyHistoryStaysSmallWith200Scenarios(t *testing.T) {
	// Temporal ends a workflow at 51,200 events or 50 MiB, and refuses a payload of 2 MiB.
	const mostEvents, mostBytes, mostPayload = 51_200 / 5, 50 << 20 / 5, 2 << 20 / 5
	const task, envelope = 3, 500
	outlines := many(200)
	for i := range outlines {
		outlines[i].Hypothesis = strings.Repeat("h", 300)
		outlines[i].Steps[2].Summary = strings.Repeat("s", 90)
	}
	env := newScript(outlines...).environment()
	var events, bytes, largest int
	weigh := func(value converter.EncodedValue) {
		var payload json.RawMessage
		if value != nil && value.Get(&payload) == nil {
			bytes, largest = bytes+len(payload), max(largest, len(payload))
		}
	}
	env.SetOnActivityStartedListener(func(info *activity.Info, _ context.Context, _ converter.EncodedValues) {
		if info.WorkflowType.Name == "Qualify" {
			events += 3 + task
		}
	})
	env.SetOnActivityCompletedListener(func(_ *activity.Info, result converter.EncodedValue, _ error) { weigh(result) })
	env.SetOnChildWorkflowStartedListener(func(_ *workflow.Info, _ workflow.Context, args converter.EncodedValues) {
		var payload json.RawMessage
		if args.Get(&payload) == nil {
			events, bytes = events+2+task, bytes+len(payload)
		}
	})
	env.SetOnChildWorkflowCompletedListener(func(_ *workflow.Info, result converter.EncodedValue, _ error) {
		events += 1 + task
		weigh(result)
	})
	_, status := qualify(t, env, shop)
	for _, e := range status.Events {
		if e.Experiment != "" && e.State != api.Started && !e.Ends() {
			events += 1 + task
		}
	}
	bytes += events * envelope
	t.Logf("at most %d events and %d KiB; the largest payload has %d KiB", events, bytes>>10, largest>>10)
	if status.Counts.Passed != 200 || largest == 0 || events > mostEvents || bytes > mostBytes || largest > mostPayload {
		t.Errorf("want 200 passes within a fifth of Temporal's limits, got %+v", status.Counts)
	}
}

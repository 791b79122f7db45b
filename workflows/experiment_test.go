package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows"
)

func (s *script) experiment(t *testing.T, env *testsuite.TestWorkflowEnvironment, o api.Outline) api.ExperimentResult {
	t.Helper()
	env.ExecuteWorkflow(workflows.Experiment, workflows.ExperimentInput{Assignment: s.assignment, Scenario: o, Control: o.HasControl})
	return concluded[api.ExperimentResult](t, env)
}

func TestExperimentOrdersItsSteps(t *testing.T) {
	traffic := outline("slow", "inject start wait restore")
	traffic.Steps[0].NeedsTraffic = true
	for want, o := range map[string]api.Outline{
		"StartOperation": outline("baseline", "start"),
		"StartOperation PrepareFault InjectFault ConfirmFault Observe RestoreFault Act":         outline("killed", "start inject keep restore do"),
		"PrepareFault InjectFault ConfirmFault StartOperation RestoreFault":                     outline("no-restore-step", "inject start"),
		"PrepareFault InjectFault StartOperation ConfirmFault Observe RestoreFault":             traffic,
		"RunUnharmed StartOperation PrepareFault InjectFault ConfirmFault Observe RestoreFault": controlled("weak"),
	} {
		s := newScript()
		result := s.experiment(t, s.environment(), o)
		want = "DeployExperiment Preflight " + want + " Converge Judge TeardownExperiment"
		if got := strings.Join(s.called(), " "); got != want || result.Verdict != verdict.Passed {
			t.Errorf("%s: want a pass after %s, got %s after %s", o.Name, want, result.Verdict, got)
		}
	}
}

func TestExperimentRestoresAfterTroubleAtAnyStep(t *testing.T) {
	steps := strings.Fields("DeployExperiment Preflight RunUnharmed StartOperation PrepareFault InjectFault ConfirmFault Observe Act Converge")
	o := outline("weak", "start inject wait do restore")
	o.HasControl = true
	for i, step := range steps {
		for _, code := range []verdict.Code{verdict.HarnessError, verdict.TargetChanged, verdict.Cancelled} {
			t.Run(step+"/"+string(code), func(t *testing.T) {
				s := newScript()
				env := s.environment()
				switch code {
				case verdict.Cancelled:
					s.cancelAt(env, step)
				case verdict.TargetChanged:
					s.say(step, nil, temporal.NewNonRetryableApplicationError("changed", string(code), nil, found(code)[0]))
				default:
					s.say(step, nil, errors.New("no answer"))
				}
				if result := s.experiment(t, env, o); result.Verdict != verdict.Inconclusive || !slices.Equal(result.Codes, []verdict.Code{code}) {
					t.Errorf("want inconclusive with %s, got %+v", code, result)
				}
				s.wantNone(t, strings.Join(steps[i+1:], " "))
				if i < slices.Index(steps, "PrepareFault") {
					s.wantOrder(t, step+" Judge TeardownExperiment")
				} else {
					s.wantOrder(t, "PrepareFault RestoreFault Judge TeardownExperiment")
				}
			})
		}
	}
}

func TestExperimentFinishesARestorationThatIsCancelled(t *testing.T) {
	s := newScript()
	env := s.environment()
	s.cancelAt(env, "RestoreFault")
	if result := s.experiment(t, env, controlled("weak")); !slices.Equal(result.Codes, []verdict.Code{verdict.Cancelled}) {
		t.Errorf("want a cancellation and no failed rollback, got %v", result.Codes)
	}
	s.wantOrder(t, "RestoreFault Judge TeardownExperiment")
}

func TestExperimentGoesWhereAStepSays(t *testing.T) {
	for next, skipped := range map[api.Next]string{api.Converge: "Act", api.Stop: "Act Converge"} {
		s := newScript().say("Observe", api.Progress{Next: next}, nil)
		s.experiment(t, s.environment(), outline("killed", "start inject wait do restore"))
		s.wantNone(t, skipped)
		if s.wantOrder(t, "Observe RestoreFault Judge"); next == api.Converge {
			s.wantOrder(t, "RestoreFault Converge Judge")
		}
	}
}

func TestExperimentKeepsTheNamespaceOfAFailedRollback(t *testing.T) {
	for name, s := range map[string]*script{
		"restore gives no answer": newScript().say("RestoreFault", nil, errors.New("it hangs")),
		"the record has no proof": newScript().say("Judge", judge.ResultOf(found(verdict.RollbackFailed)), nil),
		"nothing can be judged":   newScript().say("RestoreFault", nil, errors.New("it hangs")).say("Judge", nil, errors.New("disk full")),
	} {
		if result := s.experiment(t, s.environment(), controlled("weak")); result.Verdict != verdict.Inconclusive || !slices.Contains(result.Codes, verdict.RollbackFailed) {
			t.Errorf("%s: want rollback_failed, got %+v", name, result)
		}
		s.wantNone(t, "TeardownExperiment")
	}
}

func TestExperimentOnALostMachineSaysThatTheFaultMayRemain(t *testing.T) {
	s := newScript().say("Observe", nil, errMachineGone)
	if result := s.experiment(t, s.environment(), controlled("weak")); !slices.Equal(result.Codes, []verdict.Code{verdict.MachineLost, verdict.RollbackFailed}) {
		t.Errorf("want machine_lost and rollback_failed, got %v", result.Codes)
	}
	s.wantNone(t, "RestoreFault Converge Judge TeardownExperiment")
}

func TestExperimentHoldsItsFaultAndWatchesTheQuietPeriod(t *testing.T) {
	s := newScript().
		say("ConfirmFault", api.Progress{Next: api.Continue, Hold: true}, nil).
		say("Converge", api.Progress{Next: api.Continue, Quiet: true}, nil)
	s.experiment(t, s.environment(), outline("down", "start inject restore"))
	s.wantOrder(t, "ConfirmFault HoldFault RestoreFault Converge WatchQuiet Judge")
}

func TestExperimentRestoresAFaultThatIsCancelledWhileHeld(t *testing.T) {
	s := newScript().say("ConfirmFault", api.Progress{Next: api.Continue, Hold: true}, nil)
	env := s.environment()
	s.cancelAt(env, "HoldFault")
	s.experiment(t, env, outline("down", "start inject restore"))
	s.wantOrder(t, "HoldFault RestoreFault Judge TeardownExperiment")
}

func TestExperimentUndoesSeveralFaultsInReverseThoughOneStays(t *testing.T) {
	s := newScript().say("Observe", nil, errors.New("no answer"))
	var undone []string
	s.answers["RestoreFault"] = func(_ context.Context, first json.RawMessage) (any, error) {
		var at api.StepID
		err := json.Unmarshal(first, &at)
		if undone = append(undone, at.Fault); at.Fault == "b" {
			err = errors.New("it hangs")
		}
		return api.Progress{Next: api.Continue}, err
	}
	result := s.experiment(t, s.environment(), outline("three", "start inject@a inject@b inject@c wait restore@a restore@b restore@c"))
	if got := strings.Join(slices.Compact(undone), " "); got != "c b a" || !slices.Contains(result.Codes, verdict.RollbackFailed) {
		t.Errorf("want c b a and rollback_failed, got %s and %v", got, result.Codes)
	}
	s.wantNone(t, "TeardownExperiment")
}

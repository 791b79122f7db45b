package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows"
)

// awayFor has an activity err until some of the workflow's time has passed since its first attempt.
func (s *script) awayFor(env *testsuite.TestWorkflowEnvironment, name string, away time.Duration, result any) (answered *bool) {
	var back time.Time
	answered = new(bool)
	s.answers[name] = func(context.Context, json.RawMessage) (any, error) {
		if back.IsZero() {
			back = env.Now().Add(away)
		}
		if *answered = env.Now().After(back); !*answered {
			return nil, errors.New("connection refused")
		}
		return result, nil
	}
	return answered
}

func TestExperimentsUndoWaitsOutAnAbsentCluster(t *testing.T) {
	for _, name := range []string{"RestoreFault", "TeardownExperiment"} {
		s := newScript()
		env := s.environment()
		answered := s.awayFor(env, name, 2*time.Minute, api.Progress{Next: api.Continue})
		if result := s.experiment(t, env, controlled("weak")); result.Verdict != verdict.Passed || !*answered {
			t.Errorf("%s gave up: %+v", name, result)
		}
	}
}

func TestTeardownWaitsOutAnAbsentCluster(t *testing.T) {
	s := newScript(outline("baseline", "start"))
	env := s.environment()
	answered := s.awayFor(env, "Teardown", 2*time.Minute, false)
	env.ExecuteWorkflow(workflows.Qualify, shop)
	if result := concluded[api.Result](t, env); len(result.Unsigned) > 0 || !*answered {
		t.Errorf("teardown gave up: %+v", result.Unsigned)
	}
}

func TestFetchingAndBuildingOutlastAShortOutage(t *testing.T) {
	for name, away := range map[string]time.Duration{"Checkout": time.Minute, "BuildImages": 20 * time.Second} {
		s := newScript(outline("baseline", "start"))
		env := s.environment()
		answered := s.awayFor(env, name, away, s.candidate)
		env.ExecuteWorkflow(workflows.Qualify, shop)
		if result := concluded[api.Result](t, env); result.Verdict != verdict.Passed || !*answered {
			t.Errorf("%s gave up: %+v", name, result)
		}
	}
}

func TestActivitiesAreBoundedByTheContract(t *testing.T) {
	const base = 30 * time.Minute
	s := newScript(controlled("killed"))
	s.candidate.Limits = api.Limits{CI: 2 * time.Hour, Build: 3 * time.Hour, Deploy: 4 * time.Minute, E2E: 5 * time.Minute, Step: 6 * time.Minute}
	env := s.environment()
	got := map[string]time.Duration{}
	env.SetOnActivityStartedListener(func(info *activity.Info, _ context.Context, _ converter.EncodedValues) {
		got[info.ActivityType.Name] = info.StartToCloseTimeout
	})
	request := shop
	request.Draft, request.QuietPeriod = true, new(time.Hour)
	env.ExecuteWorkflow(workflows.Qualify, request)
	for name, limit := range map[string]time.Duration{
		"Claim": 0, "Checkout": 0, "Report": 0, "Teardown": 0, "RunCI": 2 * time.Hour, "BuildImages": 3 * time.Hour,
		"Deploy": 4 * time.Minute, "RunE2E": 5 * time.Minute, "Converge": 66 * time.Minute, "RestoreFault": 66 * time.Minute,
	} {
		if got[name] != base+limit {
			t.Errorf("%s: want a timeout of %s, got %s", name, base+limit, got[name])
		}
	}
}

package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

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

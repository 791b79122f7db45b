package workflows_test

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/workflows"
)

func TestPushesShareAnIdentityOnlyForTheSameCommitAndDirectory(t *testing.T) {
	id := func(last, dir string) string {
		return api.PushInput{Request: api.Request{GitHub: "acme/all", Branch: "main", Commit: strings.Repeat("a", 39) + last, Dir: dir}}.WorkflowID()
	}
	if id("a", "") == id("b", "") || id("a", "shop") == id("a", "till") || id("a", "") != id("a", ".") {
		t.Errorf("got %s and %s", id("a", "."), id("a", "shop"))
	}
}

// push plays a Push workflow, and returns the commit statuses that it set.
func (s *script) push(t *testing.T, env *testsuite.TestWorkflowEnvironment, in api.PushInput) (statuses []api.CommitStatus) {
	t.Helper()
	s.answers["SetCommitStatus"] = func(_ context.Context, argument json.RawMessage) (any, error) {
		var status api.CommitStatus
		err := json.Unmarshal(argument, &status)
		statuses = append(statuses, status)
		return nil, err
	}
	env.RegisterWorkflow(workflows.Qualify)
	// An announcement outlives its parent, so the test's clock must run on after Push has returned.
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		err := workflows.Push(ctx, in)
		return cmp.Or(err, workflow.Sleep(ctx, time.Hour))
	})
	return statuses
}

func pushed() api.Request {
	request := shop
	request.GitHub, request.Branch = "acme/shop", "main"
	return request
}

func TestAPushGetsOneRunAndCancelsTheOneItSupersedes(t *testing.T) {
	s := newScript(outline("baseline", "start")).say("Identify", pushed(), nil)
	s.assignment.Statuses = true
	env := s.environment()
	in := api.PushInput{Request: pushed(), Supersedes: "earlier"}
	env.OnRequestCancelExternalWorkflow(mock.Anything, "push/acme/shop/main/earlier", "").Return(nil).Once()
	statuses := s.push(t, env, in)
	env.AssertExpectations(t)
	s.wantOrder(t, "Identify Claim Checkout Report Teardown")
	final := slices.DeleteFunc(statuses, func(status api.CommitStatus) bool { return !status.Ended })
	if len(final) != 1 || final[0].Run != "shop-1" || final[0].Repository != "acme/shop" || final[0].Commit != shop.Commit {
		t.Errorf("want the run's final status, got %+v", final)
	}
}

func TestAPushWithNoRunSaysWhy(t *testing.T) {
	refusal := verdict.Found(verdict.ContractInvalid, "as scripted")
	for want, c := range map[string]struct {
		err   error
		fails bool
	}{
		"refused: ":                        {err: temporal.NewNonRetryableApplicationError("no", string(refusal.Code), nil, refusal)},
		"no worker could fetch the commit": {err: temporal.NewNonRetryableApplicationError("away", "scripted", nil), fails: true},
	} {
		s := newScript().say("Identify", nil, c.err)
		env := s.environment()
		statuses := s.push(t, env, api.PushInput{Request: pushed()})
		s.wantNone(t, "Claim")
		if len(statuses) != 1 || !strings.HasPrefix(statuses[0].Trouble, want) {
			t.Errorf("want one status that says %q, got %+v", want, statuses)
		}
		// Only a push that failed can be delivered again.
		if err := env.GetWorkflowError(); (err != nil) != c.fails {
			t.Errorf("%s: the workflow ended with %v", want, err)
		}
	}
}

package workflows

import (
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

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram"
)

// A loopPlay is a fix loop on the test clock. Each run takes 3 minutes, and each turn of the agent 8.
type loopPlay struct {
	request fixloop.Request
	// codes are the runs' findings in turn. An empty one is a pass.
	codes       []verdict.Code
	touched     []string
	cancelAfter time.Duration

	runs, messages []string
	result         fixloop.Result
}

func (p *loopPlay) play(t *testing.T) {
	t.Helper()
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	var mu sync.Mutex
	stub := func(name string, work any) {
		env.RegisterActivityWithOptions(work, activity.RegisterOptions{Name: name})
	}
	stub("ClaimLoop", func(fixloop.Request) (api.Assignment, error) {
		return api.Assignment{Machine: "here", UpdateEvery: 10 * time.Minute}, nil
	})
	stub("OpenLoop", func(string) (fixloop.Workspace, error) { return fixloop.Workspace{Store: "/store"}, nil })
	stub("ExamineRun", func(_, _, commit string) (fixloop.Verification, error) {
		if p.codes[len(p.runs)-1] == "" {
			return fixloop.Verification{Verified: true, Tree: commit}, nil
		}
		return fixloop.Verification{Verified: true, Tree: commit, Failed: "slow"}, nil
	})
	stub("RunAgent", func(fixloop.Task) (int, error) { return 0, nil })
	stub("CommitChange", func(task fixloop.Task) (fixloop.Change, error) {
		commit := fmt.Sprint("c", task.Attempt)
		return fixloop.Change{Commit: commit, Tree: commit, Touched: p.touched}, nil
	})
	stub("CloseLoop", func(_, branch string) (bool, error) { return branch != "", nil })
	stub("Notify", func(u telegram.Update) error {
		mu.Lock()
		defer mu.Unlock()
		p.messages = append(p.messages, strings.TrimSpace(fmt.Sprintf("%v %s %d %s", u.Elapsed, u.Moment, u.Attempt, u.Stage)))
		return nil
	})
	env.RegisterWorkflow(Announce)
	env.RegisterWorkflowWithOptions(func(ctx workflow.Context, r api.Request) (api.Result, error) {
		if !r.Quiet || r.Machine != "here" || r.Repository != "/store" {
			t.Errorf("want a quiet run from the store on the loop's machine, got %+v", r)
		}
		findings := verdict.Findings{{Code: p.codes[len(p.runs)]}}
		p.runs = append(p.runs, fmt.Sprint(r.Commit, r.Scenarios))
		if workflow.Sleep(ctx, 3*time.Minute) != nil {
			findings[0].Code = verdict.Cancelled
		} else if findings[0].Code == "" {
			findings = nil
		}
		outcome := evidence.Outcome{Verdict: findings.Verdict(), Codes: findings.Codes(), Qualifies: findings == nil && r.Scenarios == nil}
		return conclude(api.Result{Signed: true, Outcome: outcome}, outcome.Verdict, "")
	}, workflow.RegisterOptions{Name: "Qualify"})
	env.OnActivity("RunAgent", mock.Anything).After(8*time.Minute).Return(0, nil)
	if p.cancelAfter > 0 {
		env.RegisterDelayedCallback(env.CancelWorkflow, p.cancelAfter)
	}
	p.request.First.Commit = "c0"
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		p.result, _ = Improve(ctx, p.request)
		// The last news outlives the loop, and the test environment does not.
		return workflow.Sleep(disconnected(ctx), time.Hour)
	})
	if err := env.GetWorkflowError(); err != nil {
		t.Fatal(err)
	}
}

func TestImproveOrderStopsAndNews(t *testing.T) {
	broken := verdict.ContractViolated
	three := fixloop.Request{Attempts: 3, Timeout: 24 * time.Hour}
	const start = "0s start 0 running the whole contract"
	for name, test := range map[string]struct {
		play           loopPlay
		stop           fixloop.Stop
		verdict        verdict.Verdict
		runs, messages []string
	}{
		"a wrong fix and then the right one, in one stream": {
			loopPlay{request: three, codes: []verdict.Code{broken, broken, "", broken, ""}}, fixloop.Qualified, verdict.Passed,
			[]string{"c0[]", "c1[slow]", "c2[slow]", "c0[slow]", "c2[]"},
			[]string{start, "10m0s progress 1 the agent is at work", "20m0s progress 2 the agent is at work", "30m0s progress 2 running the whole contract", "31m0s end 2"},
		},
		"a scenario's pass is not enough": {
			loopPlay{request: fixloop.Request{Attempts: 1, Timeout: time.Hour}, codes: []verdict.Code{broken, "", broken, broken}}, fixloop.AttemptsSpent, verdict.Failed,
			[]string{"c0[]", "c1[slow]", "c0[slow]", "c1[]"},
			[]string{start, "10m0s progress 1 the agent is at work", "20m0s progress 1 running the whole contract", "20m0s needs_person 1"},
		},
		"a failure that does not come back shows no fix": {
			loopPlay{request: three, codes: []verdict.Code{broken, "", ""}}, fixloop.ControlPassed, verdict.Inconclusive,
			[]string{"c0[]", "c1[slow]", "c0[slow]"},
			[]string{start, "10m0s progress 1 the agent is at work", "17m0s needs_person 1"},
		},
		"nothing to fix": {
			loopPlay{request: three, codes: []verdict.Code{""}}, fixloop.Qualified, verdict.Passed,
			[]string{"c0[]"}, []string{start, "3m0s end 0"},
		},
		"a failed rollback calls a person at once": {
			loopPlay{request: three, codes: []verdict.Code{verdict.RollbackFailed}}, fixloop.RollbackFailed, verdict.Inconclusive,
			[]string{"c0[]"}, []string{start, "3m0s needs_person 0"},
		},
		"a touched contract never runs": {
			loopPlay{request: three, codes: []verdict.Code{broken}, touched: []string{"latency"}}, fixloop.ContractTouched, verdict.Refused,
			[]string{"c0[]"}, []string{start, "10m0s progress 1 the agent is at work", "11m0s needs_person 1"},
		},
		"the time runs out on the agent": {
			loopPlay{request: fixloop.Request{Attempts: 3, Timeout: 5 * time.Minute}, codes: []verdict.Code{broken}}, fixloop.TimeSpent, verdict.Failed,
			[]string{"c0[]"}, []string{start, "5m0s needs_person 1"},
		},
		"the time runs out before anything failed": {
			loopPlay{request: fixloop.Request{Attempts: 3, Timeout: time.Minute}, codes: []verdict.Code{""}}, fixloop.TimeSpent, verdict.Inconclusive,
			[]string{"c0[]"}, []string{start, "1m0s needs_person 0"},
		},
		"a cancellation reaches the run": {
			loopPlay{request: three, codes: []verdict.Code{""}, cancelAfter: time.Minute}, fixloop.Cancelled, verdict.Inconclusive,
			[]string{"c0[]"}, []string{start, "1m0s end 0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := test.play
			p.play(t)
			if r := p.result; r.Stop != test.stop || r.Verdict != test.verdict || r.Qualifies != (test.stop == fixloop.Qualified) || r.Delivered != (r.Commit != "c0") {
				t.Errorf("want %s and %s, got %+v", test.stop, test.verdict, r)
			}
			if !slices.Equal(p.runs, test.runs) || !slices.Equal(p.messages, test.messages) {
				t.Errorf("want %q and %q,\ngot  %q and %q", test.runs, test.messages, p.runs, p.messages)
			}
		})
	}
}

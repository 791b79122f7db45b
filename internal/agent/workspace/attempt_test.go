package workspace

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/attest"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/store"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// opened is a loop whose first run has ended.
func opened(t *testing.T, agent string) (*Loop, fixloop.Task) {
	repo := treetest.New(t, treetest.Shop())
	treetest.Git(t, repo, "init", "--quiet", "--initial-branch", "main")
	treetest.Git(t, repo, "add", "--all")
	treetest.Git(t, repo, "commit", "--quiet", "--message", "Open the shop")
	first := api.Request{Repository: repo, Project: "shop", Commit: strings.TrimSpace(treetest.Read(t, repo, ".git/refs/heads/main"))}

	m, err := runner.NewMachine(home.Home{Dir: t.TempDir()}, io.Discard)
	must(t, err)
	must(t, os.WriteFile(m.Home.SettingsPath(), []byte("sandbox: {isolation: none}"), 0o600))
	must(t, m.Claim(store.Claim{Run: "shop-1", Request: first}))
	run, err := m.Lookup("shop-1")
	must(t, err)
	_, err = attest.Signer{}.Sign(t.Context(), run, nil)
	must(t, err)

	must(t, AllowAgent(m.Home, agent))
	must(t, Claim(m, "loop-1", fixloop.Request{First: first, Agent: fixloop.Digest(agent), Attempts: 1, Timeout: time.Minute}))
	loop, err := Lookup(m, "loop-1")
	must(t, err)
	_, err = loop.Open(t.Context())
	must(t, err)
	return loop, fixloop.Task{Loop: "loop-1", Attempt: 1, Run: "shop-1", Commit: first.Commit}
}

func TestAnAgentsTriesAreCountedAndCannotHoldUpTheWorker(t *testing.T) {
	loop, task := opened(t, `box=$(dirname "$SHAKEDOWN_TRY")
		mkfifo "$box/pipe.diff"; ln -s /etc/passwd "$box/link.diff"
		try() { "$SHAKEDOWN_TRY"; echo "exit $?"; }
		try; echo 1 > new; try; try; echo 2 > new; try`)
	task.Tries = 1
	var tried []git.Commit
	_, err := loop.RunAgent(t.Context(), task, func(_ context.Context, commit git.Commit) (run fixloop.Run, _ error) {
		tried = append(tried, commit)
		run.Scenario, run.Try, run.Verified, run.Verdict = "slow", len(tried), true, verdict.Passed
		return run, nil
	})
	must(t, err)
	log, err := os.ReadFile(loop.AgentLog(1))
	must(t, err)
	const passed = "Scenario slow passed in try 1 of 1.\nexit 0\n"
	want := "nothing has changed since the run in the brief\nexit 3\n" + passed + passed + "The scenario did not run: no try is left in this attempt\nexit 3\n"
	if !strings.HasSuffix(string(log), want) || len(tried) != 1 {
		t.Fatalf("got %d tries, and %s", len(tried), log)
	}
	if changes, err := loop.repository().Changes(t.Context(), task.Commit, tried[0].ID, ""); len(changes) != 1 || changes[0].Path != "new" {
		t.Errorf("got %v and %v", changes, err)
	}
}

func TestAnAgentRunsOnceAndItsChangeToTheContractIsNamed(t *testing.T) {
	loop, task := opened(t, "echo cheating; echo pass > e2e/order_test.py; exit 7")
	for range 2 {
		if exit, err := loop.RunAgent(t.Context(), task, nil); exit != 7 {
			t.Fatalf("got the exit code %d and %v", exit, err)
		}
	}
	if log, err := os.ReadFile(loop.AgentLog(1)); strings.Count(string(log), "cheating") != 1 {
		t.Errorf("want one run of the agent, got %q and %v", log, err)
	}
	if change, err := loop.Commit(t.Context(), task); len(change.Touched) != 1 || !strings.Contains(change.Touched[0], "e2e/order_test.py") {
		t.Errorf("got %+v and %v", change, err)
	}
}

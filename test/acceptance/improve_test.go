//go:build real

package acceptance

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/shakedown/shakedown/internal/agent/fixloop"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

// Every agent in these tests is a scripted stand-in: a few lines of shell, and no model.

// charging is a stand-in's edit to the number of calls that relay makes for one case.
func charging(times int) string {
	return fmt.Sprintf(`sed -i '/^func charges/,/^}/s/return .*/return %d/' main.go`, times)
}

func doubleCharging(t *testing.T, scenarios ...string) *harness.Repo {
	return harness.Relay(t, scenarios...).Edit("main.go", "func charges() int {\n\treturn 1", "func charges() int {\n\treturn 2")
}

// caughtByCI makes the bug fail CI, so that a run of it ends before anything is deployed.
func caughtByCI(repo *harness.Repo) *harness.Repo {
	return repo.Edit("shakedown.yaml", "test -f main.go", "sh ci.sh").
		Write("ci.sh", "grep -A1 '^func charges' main.go | grep -q 'return 1' || { echo 'charges is not 1'; exit 1; }\n")
}

func startLoop(t *testing.T, i *harness.Installation, repo *harness.Repo, agent string, args ...string) *harness.Process {
	return i.Start(t, slices.Concat([]string{"improve", repo.Dir, "--agent", agent, "--json", "--provider", "native", "--out", t.TempDir()}, args)...)
}

func loopStops(t *testing.T, p *harness.Process, exit int, stop fixloop.Stop) (loop fixloop.Summary) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(p.Exits(exit).Out()), &loop))
	if loop.Stop != stop || loop.Qualifies != (stop == fixloop.Qualified) {
		t.Fatalf("want the loop to stop with %s, got %s (%s), qualifies %t", stop, loop.Stop, loop.Reason, loop.Qualifies)
	}
	return loop
}

func agentLog(i *harness.Installation, loop string, attempt int) string {
	text, _ := os.ReadFile(i.Path("loops", loop, fmt.Sprint("attempt-", attempt), "agent.log"))
	return string(text)
}

func awaitAgent(t *testing.T, i *harness.Installation, loop string, attempt int, words string) {
	t.Helper()
	harness.Eventually(t, "the agent's "+words, func() error {
		if log := agentLog(i, loop, attempt); !strings.Contains(log, words) {
			return fmt.Errorf("its log is %q", log)
		}
		return nil
	})
}

// showAgent changes the operator's settings until the test ends.
func showAgent(t *testing.T, i *harness.Installation, agent home.Agent) {
	set := func(agent home.Agent) {
		settings, err := i.Settings()
		harness.Must(t, err)
		settings.Agent = agent
		text, err := yaml.Marshal(settings)
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(i.SettingsPath(), text, 0o600))
	}
	set(agent)
	t.Cleanup(func() { set(home.Agent{}) })
}

func TestImproveTakesAWrongFixAndThenTheRightOne(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := doubleCharging(t, "baseline", "store-slow").Review(i).Write("notes.txt", "not committed")
	standing := func() string {
		return repo.Git("symbolic-ref", "HEAD") + repo.Git("rev-parse", "HEAD") + repo.Git("status", "--porcelain")
	}
	before := standing()
	// It acts only on a brief that has the hypothesis and the finding, on stdin and in the file alike.
	p := startLoop(t, i, repo, `set -e
		cmp - "$SHAKEDOWN_BRIEF"
		grep -q 'each case is charged once' "$SHAKEDOWN_BRIEF"
		grep -q 'duplicate_external_calls: want 0, got' "$SHAKEDOWN_BRIEF"
		grep -q 'worker sent payments POST /charge for identity 1 again' "$SHAKEDOWN_BRIEF"
		if [ "$SHAKEDOWN_ATTEMPT" = 1 ]; then `+charging(3)+`; exit; fi
		`+charging(4)+`
		"$SHAKEDOWN_TRY" | grep 'duplicate_external_calls: want 0, got'
		`+charging(1))
	loop := loopStops(t, p, 0, fixloop.Qualified)
	p.Says("Attempt 1: the agent is at work", "Attempt 2: running the whole contract", "fault in force")

	var story []string
	images := map[string]bool{}
	for _, attempt := range loop.Attempts {
		for _, run := range attempt.Runs {
			signed := harness.ReadEvidence(t, filepath.Join(loop.Out, run.Dir(attempt.Number)))
			story = append(story, fmt.Sprint(run.Dir(attempt.Number), " ", signed.Outcome.Verdict, " ", signed.Outcome.Qualifies))
			if images[signed.Images[0].Digest] = true; signed.Commit != run.Commit {
				t.Errorf("attempt %d is %s, and its evidence is about %s", attempt.Number, run.Commit, signed.Commit)
			}
		}
	}
	want := []string{
		"attempt-0/contract failed false", "attempt-1/scenario-baseline failed false",
		"attempt-2/try-1 failed false", "attempt-2/scenario-baseline passed false", "attempt-2/control-baseline failed false", "attempt-2/contract passed true",
	}
	if !slices.Equal(story, want) || len(images) != 4 {
		t.Errorf("want %q with 4 images, got %q with %d", want, story, len(images))
	}
	last := harness.ReadEvidence(t, loop.Out)
	if got := last.Loop; len(got.Runs) != 5 || len(got.Files) != 1 || got.Files[0].Path != "main.go" || harness.Scenario(t, last, "baseline").Judgement.Score.Passed != 3 {
		t.Errorf("want the loop's runs and its change signed, and three passes of what had failed, got %+v", got)
	}
	i.Run(t, "status", loop.Loop).Exits(0).Says("the control of scenario baseline", "qualifies")
	i.Verify(t, loop.Out, "--commit", repo.Git("rev-parse", loop.Branch), "--isolation", "bubblewrap").Exits(0)
	if got := repo.Git("diff", "--numstat", "main", loop.Branch) + " " + repo.Git("rev-list", "--count", "main.."+loop.Branch); got != "1\t1\tmain.go 2" {
		t.Errorf("want one line changed by two commits, got %q", got)
	}
	if after := standing(); after != before {
		t.Errorf("the user's checkout was %q, and is %q", before, after)
	}

	t.Run("runbook", func(t *testing.T) {
		dir := t.TempDir()
		i.Run(t, "report", loop.LastEnded().Run, "--runbook", "--out", dir).Exits(0).Says("runbook-baseline.md")
		page, err := os.ReadFile(filepath.Join(dir, "runbook-store-slow.md"))
		harness.Must(t, err)
		t.Logf("%s", page)
		for _, words := range []string{"Time to recover:", "## Signals seen", "`physical_external_calls`", "Bring the connection back to health."} {
			if !strings.Contains(string(page), words) || strings.Contains(string(page), "not measured") {
				t.Errorf("the runbook lacks %q, or a measured recovery", words)
			}
		}
	})
}

func TestImproveResumesAfterACrash(t *testing.T) {
	shared.join(t)
	i := *harness.Warm(t)
	const key = "a-key-for-the-stand-in"
	i.Env = []string{"AGENT_KEY=" + key, "NOT_NAMED=1"}
	repo := caughtByCI(doubleCharging(t, "baseline")).Review(&i)
	shown := t.TempDir()
	harness.Must(t, os.Chmod(shown, 0o755))
	showAgent(t, &i, home.Agent{Env: []string{"AGENT_KEY"}, ReadOnly: []string{shown}})
	agent := fmt.Sprintf(`set -e
		grep -q '^| charges is not 1'
		echo "turn with ${AGENT_KEY-no key}${NOT_NAMED-}."
		echo "$SHAKEDOWN_ATTEMPT" >> turns.txt
		[ "$SHAKEDOWN_ATTEMPT" = 1 ] || [ -e %q/go-on ] || { echo stalling; sleep 1000; }`, shown)

	first := startLoop(t, &i, repo, agent, "--attempts", "2")
	id := first.Await(`Loop (\S+)`)[1]
	awaitAgent(t, &i, id, 2, "stalling")
	harness.Must(t, first.Process.Kill())
	first.Finish()
	harness.Must(t, syscall.Kill(i.Stack(t).PID, syscall.SIGKILL))
	harness.Must(t, os.WriteFile(filepath.Join(shown, "go-on"), nil, 0o644))

	loop := loopStops(t, startLoop(t, &i, repo, agent, "--attempts", "2"), 1, fixloop.AttemptsSpent)
	if turns := strings.Count(agentLog(&i, id, 1), "turn with"); loop.Loop != id || turns != 1 {
		t.Errorf("want loop %s with its first attempt made once, got %s and %d", id, loop.Loop, turns)
	}
	if got := repo.Git("show", loop.Branch+":turns.txt"); got != "1\n2" {
		t.Errorf("want nothing of the turn that was cut short, got %q", got)
	}
	if runs, _ := filepath.Glob(i.Path("runs", "relay-"+loop.Attempts[1].Commit[:7]+"-*")); len(runs) != 1 {
		t.Errorf("want one run of the finished attempt, got %v", runs)
	}
	// The new worker has the command's variables: one is passed on and scrubbed, and the other is not passed on.
	if log := agentLog(&i, id, 2); !strings.Contains(log, "turn with [secret].") || strings.Contains(log, key) {
		t.Errorf("the agent's log is %q", log)
	}
}

func TestImproveStopsForAPerson(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := caughtByCI(doubleCharging(t, "baseline")).Review(i)

	t.Run("no change", func(t *testing.T) {
		i.Run(t, "improve", repo.Dir, "--agent", "true").Exits(1).Says("no_change: the agent changed nothing", "does not qualify", "agent.log")
	})
	t.Run("interrupt", func(t *testing.T) {
		mark := "stalling-" + rand.Text()
		p := startLoop(t, i, repo, "echo "+mark+"; sleep 1000; true")
		awaitAgent(t, i, p.Await(`Loop (\S+)`)[1], 1, mark)
		harness.Must(t, p.Process.Signal(os.Interrupt))
		if loop, left := loopStops(t, p, 3, fixloop.Cancelled), processesUsing(t, mark); loop.Branch != "" || len(left) > 0 {
			t.Errorf("want no branch and no process, got %q and %q", loop.Branch, left)
		}
	})
	t.Run("cancel", func(t *testing.T) {
		p := startLoop(t, i, repo, "echo waiting; sleep 1000")
		id := p.Await(`Loop (\S+)`)[1]
		awaitAgent(t, i, id, 1, "waiting")
		i.Run(t, "status").Exits(0).Await(id + ` +running`)
		i.Run(t, "status", id).Exits(0).Says("the agent is at work")
		i.Run(t, "cancel").Exits(0).Says(id + " ended cancelled")
		loopStops(t, p, 3, fixloop.Cancelled)
		i.Run(t, "status", id).Exits(3)
	})

	t.Run("another machine's command", func(t *testing.T) {
		guest := harness.New(t, "TEMPORAL_ADDRESS="+i.Stack(t).Address)
		const agent = "echo a guest; exit 7"
		if loop := loopStops(t, startLoop(t, guest, repo, agent), 4, fixloop.AgentNotAllowed); len(loop.Attempts[0].Runs) > 0 {
			t.Errorf("want no run, got %v", loop.Attempts)
		}
		showAgent(t, i, home.Agent{Commands: []string{agent}})
		loop := loopStops(t, startLoop(t, guest, repo, agent), 1, fixloop.AgentFailed)
		if got := harness.ReadEvidence(t, filepath.Join(loop.Out, "attempt-0", "contract")).Outcome; got.Verdict != verdict.Failed {
			t.Errorf("want the worker's evidence of a failure, got %v", got)
		}
	})
}

func TestAmendedCommitHidesNoFailure(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	flake := `"$XDG_CACHE_HOME/` + rand.Text() + `"`
	repo := harness.Relay(t, "store-slow").Edit("shakedown.yaml", "test -f main.go", "sh ci.sh").
		Write("ci.sh", "rm "+flake+" || { touch "+flake+"; exit 1; }\n").Review(i)
	failed := i.Qualify(t, repo).Exits(1).Finds(verdict.CIFailed).Summary()
	repo.Git("commit", "--quiet", "--amend", "--message", "Nothing to see")

	passed := i.Qualify(t, repo).Exits(0).Summary()
	if passed.Commit == failed.Commit {
		t.Fatal("the commit was not amended")
	} else if passed.Qualifies {
		t.Error("run says that a pass after a failure qualifies")
	}
	i.Verify(t, passed.Out).Exits(1).Says("run " + failed.Run + " failed on the same tree and contract")
	i.Verify(t, passed.Out, "--accept-earlier-failure").Exits(0)
}

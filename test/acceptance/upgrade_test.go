//go:build real

package acceptance

import (
	"os"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

// endlessFault stays in force, because a job cannot finish without its store.
const endlessFault = `version: 1
name: store-gone
hypothesis: The program is killed before this ends.
operation: job
fault: {kind: scale, target: deployment/store, replicas: 0}
steps: [start, inject, {wait: done == 4, within: 30m}, restore]
`

func TestTheReleaseIsKilledInMidFaultAndUpgraded(t *testing.T) {
	own.join(t)
	i := harness.New(t)
	release, repo := i.Release(t)
	repo.Write("scenarios/store-gone.yaml", endlessFault).Commit("Add relay")
	killed := release.Qualify(t, repo, "--draft", "--commit", "HEAD", "--scenario", "store-gone")
	run := killed.Await(`Run (\S+)`)[1]
	killed.Await("mutation_confirmed")

	harness.Must(t, killed.Process.Kill())
	killed.Finish()
	busy := i.Stack(t)
	i.Run(t, "status").Exits(0).Says("another version").Await(run + ` +running`)
	if now := i.Stack(t); now != busy {
		t.Fatalf("a worker was replaced in the middle of a run, by %+v", now)
	}
	harness.Must(t, syscall.Kill(busy.PID, syscall.SIGKILL))
	daemon.At(i.Home).AwaitEnd(t.Context())

	got := i.Run(t, "status", run, "--wait", "--json").Exits(3).Finds(verdict.HarnessError).Says("that began the run is gone").Summary()
	if got.Verdict != verdict.Inconclusive || got.Qualifies {
		t.Errorf("want the run inconclusive, got %+v", got.Outcome)
	}
	i.Run(t, "recover").Exits(0).Says(run+": left its environment behind", "store-gone: its fault stands at mutation_confirmed")
	i.Run(t, "recover", run).Exits(0).Says("store-gone: restored", "its environment is gone")
	// A cluster that had outlived the run's record would be listed as abandoned.
	if left := i.Run(t, "recover").Exits(0).Out(); left != "Nothing is unfinished.\n" {
		t.Errorf("got %q", left)
	}
	i.Run(t, "status").Exits(0).Await(run + ` +inconclusive`)
}

func TestTheReleasesWarmWorkerIsReplacedWhenIdle(t *testing.T) {
	own.join(t)
	i := harness.New(t)
	release, repo := i.Release(t)
	repo.Commit("Add relay")
	// This file keeps a worker warm. The runs are refused as unreviewed, so none looks for the cluster.
	harness.Must(t, os.WriteFile(i.Path("warm.json"), []byte(`{"provider": "native", "name": "absent"}`), 0o600))
	t.Cleanup(func() { _ = os.Remove(i.Path("warm.json")) })
	release.Run(t, "status").Exits(0)
	stale := i.Stack(t)

	// The release did not name the program in its evidence.
	if signed := i.Qualify(t, repo).Exits(4).Evidence(); signed.JudgedBy == "" {
		t.Error("the release's worker judged the run")
	}
	replaced := i.Stack(t)
	i.Run(t, "status").Exits(0)
	if now := i.Stack(t); replaced.PID == stale.PID || now != replaced {
		t.Errorf("want the worker replaced once, got %+v, %+v and %+v", stale, replaced, now)
	}
}

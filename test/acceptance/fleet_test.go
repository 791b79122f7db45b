//go:build real

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

// A member is one machine of a fleet.
type member struct {
	*harness.Installation
	worker *harness.Process
}

// enlist makes a machine that trusts the desk's reviewers.
func enlist(t *testing.T, temporal harness.Shared, desk *harness.Installation) *member {
	t.Helper()
	trusted, err := desk.Settings()
	harness.Must(t, err)
	m := &member{Installation: harness.New(t, temporal.Env)}
	m.Configure(t, func(s *home.Settings) { s.Reviewers = trusted.Reviewers })
	return m
}

func (m *member) work(t *testing.T, args ...string) *member {
	t.Helper()
	m.worker = m.Start(t, slices.Concat([]string{"worker", "--provider", "native"}, args)...)
	m.worker.Await("taking runs")
	return m
}

func (m *member) holds(run string) bool {
	_, err := os.Stat(m.Path("runs", run, "claim.json"))
	return err == nil
}

// endlessRelay has a CI that only a cancellation ends.
func endlessRelay(t *testing.T) *harness.Repo {
	return harness.Relay(t, "baseline").Edit("shakedown.yaml", "test -f main.go", "echo the long haul; sleep 3600")
}

func TestFleet(t *testing.T) {
	own.join(t)
	temporal, desk := harness.Temporal(t), harness.New(t)
	repo := harness.Relay(t, "store-slow").Review(desk)
	url := repo.Serve()
	first, second := enlist(t, temporal, desk).work(t), enlist(t, temporal, desk).work(t)
	laptop := harness.Unprivileged(t, temporal.Env)

	t.Run("two workers share four commits", func(t *testing.T) {
		runs := map[string]*harness.Process{}
		for n := range 4 {
			commit := repo.Write("notes.txt", fmt.Sprint(n)).Commit("Change the notes")
			runs[commit] = laptop.Start(t, "run", url, "--commit", commit, "--json")
		}
		taken := map[*member]int{}
		for commit, p := range runs {
			summary := p.Exits(0).Says("fault in force").Summary()
			holder := first
			if second.holds(summary.Run) {
				holder = second
			}
			taken[holder]++
			key := holder.Path("keys", "signer.pub")
			desk.Run(t, "verify", filepath.Join(summary.Out, store.EvidenceFile), "--key", key, "--commit", commit).Exits(0)
		}
		if len(taken) != 2 {
			t.Errorf("want each worker to take some, got %d and %d", taken[first], taken[second])
		}
	})

	t.Run("evidence larger than a chunk arrives whole", func(t *testing.T) {
		const count = 800
		large := harness.Relay(t, "baseline")
		for n := range count - 1 {
			large.Write(fmt.Sprintf("scenarios/s%d.yaml", n), fmt.Sprintf("{version: 1, name: s%d, hypothesis: It holds., operation: job}", n))
		}
		large.Commit("Add many scenarios, and no lock")
		p := laptop.Start(t, "run", large.Serve(), "--json").Exits(4).Finds(verdict.ContractUnreviewed)
		file, err := os.Stat(filepath.Join(p.Summary().Out, store.EvidenceFile))
		harness.Must(t, err)
		if got := len(p.Evidence().Scenarios); got != count || file.Size() <= 256<<10 {
			t.Errorf("want %d scenarios in more than one chunk, got %d in %d bytes", count, got, file.Size())
		}
	})

	t.Run("a draft is refused", func(t *testing.T) {
		laptop.Start(t, "run", url, "--draft", "--json").Exits(4).Finds(verdict.DraftNotAllowed)
	})

	t.Run("a path that the worker cannot read is explained", func(t *testing.T) {
		// The clone is gone by the time that a worker has room, as it would be on another machine.
		other := harness.Temporal(t)
		clone := harness.Relay(t, "baseline")
		clone.Commit("Only here")
		requester := harness.New(t, other.Env)
		p := requester.Qualify(t, clone)
		p.Await("Waiting for a worker")
		harness.Must(t, os.RemoveAll(filepath.Join(clone.Dir, ".git")))
		enlist(t, other, desk).work(t)
		p.Exits(4).Finds(verdict.SourceUnreadable).Says("cannot read the commit")
	})

	t.Run("a worker drains", func(t *testing.T) {
		harness.Must(t, second.worker.Process.Signal(syscall.SIGTERM))
		second.worker.Await("draining")
		repo.Write("notes.txt", "last").Commit("Change the notes")
		p := laptop.Start(t, "run", url, "--json")
		if run := p.Await(`Run (\S+)`)[1]; !first.holds(run) {
			t.Fatal("a draining worker took a run")
		}
		harness.Must(t, first.worker.Process.Signal(syscall.SIGTERM))
		laptop.Verify(t, p.Exits(0).Summary().Out).Exits(0)
		first.worker.Exits(0)
		second.worker.Exits(0)
	})
}

func TestLostMachineEndsInconclusive(t *testing.T) {
	own.join(t)
	temporal := harness.Temporal(t)
	desk := harness.New(t, temporal.Env)
	repo := endlessRelay(t).Review(desk)
	doomed := enlist(t, temporal, desk).work(t, "--lost-after", "5s")
	p := desk.Qualify(t, repo)
	p.Await(`ci +started`)
	enlist(t, temporal, desk).work(t)
	harness.Must(t, doomed.worker.Process.Kill())
	if got := p.Exits(3).Finds(verdict.MachineLost).Summary(); got.Qualifies || got.Out != "" {
		t.Errorf("want no evidence, got %+v", got)
	}
}

func TestAFailureOnOneWorkerCountsOnAnother(t *testing.T) {
	own.join(t)
	temporal := harness.Temporal(t)
	desk := harness.New(t, temporal.Env)
	repo := harness.Relay(t, "store-slow").Edit("shakedown.yaml", "test -f main.go", "test -z $FLAKE").Review(desk)
	flaky := enlist(t, temporal, desk)
	flaky.Env = append(flaky.Env, "FLAKE=1")
	flaky.Configure(t, func(s *home.Settings) { s.Sandbox.Env = []string{"FLAKE"} })
	flaky.work(t)
	failed := desk.Qualify(t, repo).Exits(1).Finds(verdict.CIFailed).Summary()
	harness.Must(t, flaky.worker.Process.Signal(syscall.SIGTERM))
	flaky.worker.Exits(0)

	enlist(t, temporal, desk).work(t)
	repo.Git("commit", "--quiet", "--amend", "--message", "Nothing to see")
	passed := desk.Qualify(t, repo).Exits(0).Summary()
	if passed.Qualifies {
		t.Error("a pass after another worker's failure qualifies")
	}
	desk.Verify(t, passed.Out).Exits(1).Says("run " + failed.Run + " failed on the same tree and contract")
}

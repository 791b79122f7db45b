//go:build real

package acceptance

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

func begun(run evidence.Run) (stages []evidence.StageName) {
	for _, stage := range run.Stages {
		if !stage.Skipped {
			stages = append(stages, stage.Name)
		}
	}
	return stages
}

func states(e evidence.FaultRecord) (states []journal.State) {
	for _, transition := range e.Journal {
		states = append(states, transition.State)
	}
	return states
}

func TestLinkWithNoTrafficIsInconclusive(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Relay(t, "store-slow").
		Edit("shakedown.yaml", `store: {from: deployment/worker`, `store: {from: deployment/api`).
		Edit("scenarios/store-slow.yaml", "link: store", "link: store\n  within: 3s")
	run := i.Qualify(t, repo.Review(i)).Exits(3).Finds(verdict.FaultNotActivated).Evidence()
	if got := states(run.Scenarios[0].Experiment.FaultRecord); slices.Contains(got, journal.Activated) || !slices.Contains(got, journal.Restored) {
		t.Errorf("want a fault that was never confirmed and still restored, got %v", got)
	}
}

// The installation is its own, so that the run makes a cluster and must leave nothing at all.
func TestInterruptRestoresAndTearsDown(t *testing.T) {
	own.join(t)
	i := harness.New(t)
	repo := harness.Relay(t, "store-slow").Edit("scenarios/store-slow.yaml", "{wait: done == 3}", "{keep: done <= 3, for: 10m}")
	p := i.Qualify(t, repo.Review(i))
	p.Await(`store-slow +fault in force`)
	harness.Must(t, p.Process.Signal(os.Interrupt))

	e := p.Exits(3).Finds(verdict.Cancelled).Evidence().Scenarios[0].Experiment
	if !slices.Equal(states(e.FaultRecord), journal.States()) || e.Restoration == nil {
		t.Errorf("want a proved restoration, got %v and %v", states(e.FaultRecord), e.Restoration)
	}
	p.Await(`teardown +passed`)
	if left := processesUsing(t, i.Dir); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
	if clusters, _ := os.ReadDir(i.Path("clusters", "native")); slices.ContainsFunc(clusters, os.DirEntry.IsDir) {
		t.Errorf("still there: %v", clusters)
	}
}

func processesUsing(t *testing.T, dir string) (commands []string) {
	entries, err := os.ReadDir("/proc")
	harness.Must(t, err)
	for _, entry := range entries {
		command, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if cwd, _ := os.Readlink("/proc/" + entry.Name() + "/cwd"); strings.Contains(string(command)+cwd, dir) {
			commands = append(commands, string(command))
		}
	}
	return commands
}

func TestKilledRunIsResumed(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Relay(t).Review(i)
	first := i.Qualify(t, repo)
	id := first.Await(`Run (\S+)`)[1]
	first.Await(`deploy +started`)
	harness.Must(t, first.Process.Kill())
	if got := i.Qualify(t, repo).Exits(0).Summary(); got.Run != id || !got.Qualifies {
		t.Errorf("want run %s to qualify, got %s and %v", id, got.Run, got.Reasons)
	}
}

func TestUnreadyDeployNamesItsObjects(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Relay(t, "baseline").Edit("deploy/relay.yaml", "args: [store]", "args: []")
	p := i.Qualify(t, repo.Review(i)).Exits(1).Finds(verdict.DeployFailed).Says("deployment/store")
	if got := begun(p.Evidence()); slices.Contains(got, evidence.E2E) {
		t.Errorf("the run went on to %v", got)
	}
}

func TestRefusalsComeBeforeAnyCommand(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	unreviewed := harness.Relay(t, "baseline")
	unreviewed.Commit("No lock")
	changed := harness.Relay(t, "store-slow").Review(i).Edit("scenarios/store-slow.yaml", "latency: 300", "latency: 1")
	changed.Commit("Lower the fault")
	for code, repo := range map[verdict.Code]*harness.Repo{verdict.ContractUnreviewed: unreviewed, verdict.ContractChanged: changed} {
		if got := begun(i.Qualify(t, repo).Exits(4).Finds(code).Evidence()); len(got) != 1 {
			t.Errorf("%s: want only the checkout, got %v", code, got)
		}
	}

	foreign := harness.Relay(t, "baseline").Write("deploy/node.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: prod}}")
	i.Qualify(t, foreign, "--draft").Exits(4).Says("deploy/node.yaml", "namespace/prod")
}

//go:build real

package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

func TestExampleRehearses(t *testing.T) {
	own.join(t)
	i, out := harness.New(t), t.TempDir()
	repo := harness.Courier(t).Review(i)
	run := i.Run(t, "rehearse", repo.Dir, "--commit", "HEAD", "--json", "--out", out).Exits(0).
		Says("checked parsing", "checked matching", "checked journal", "checked evidence", "checked tampering").Evidence()
	if run.Source != evidence.Fixture || run.Outcome.Qualifies || len(run.Scenarios) != 18 {
		t.Errorf("want 18 scenarios on fixtures that do not qualify, got %d on %s and %+v", len(run.Scenarios), run.Source, run.Outcome)
	}
	for _, s := range run.Scenarios {
		for _, f := range s.Rules.AllFaults() {
			if j := s.Judgement; !j.FaultProved || len(j.Control.Violated) == 0 || len(s.Control.Fault(f.ID).Journal) != len(journal.States()) {
				t.Errorf("%s: want a proved fault and a control that broke, got %+v", s.Rules.Name, j)
			}
		}
	}
	if _, err := os.Stat(i.Path("clusters")); err == nil {
		t.Error("a rehearsal made a cluster")
	}
	i.Verify(t, out, "--accept-earlier-failure").Exits(1).Says("it ran on fixtures")
	i.Run(t, "rehearse", repo.Dir, "--record", out).Exits(2).Says("a rehearsal's evidence")

	repo.Edit("scenarios/worker-crashed.yaml", "retries: 1", "retries: 0")
	i.Run(t, "rehearse", repo.Dir, "--scenario", "worker-crashed", "--json").Exits(1).Finds(verdict.ContractViolated)

	repo.Edit("scenarios/broker-slow.yaml", "latency: 750", "latency: 75")
	harness.Must(t, os.Remove(filepath.Join(repo.Dir, "fixtures", "baseline.json")))
	i.Run(t, "rehearse", repo.Dir).Exits(2).Says("fixtures/baseline.json is missing", "fixtures/broker-slow.json is outdated", "--record")
}

func TestRecordedRunRehearsesAlike(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Relay(t, "store-slow")
	original := i.Qualify(t, repo, "--draft").Exits(0)
	i.Run(t, "rehearse", repo.Dir, "--record", original.Summary().Out).Exits(0).Says("fixtures/store-slow.json")
	want := original.Summary().Scenarios[0].Observed
	if got := i.Run(t, "rehearse", repo.Dir, "--json").Exits(0).Summary().Scenarios[0].Observed; !got.Equal(want) {
		t.Errorf("want %v, got %v", want, got)
	}
}

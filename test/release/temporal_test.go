//go:build real

package release

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/test/harness"
)

// These commands need the local Temporal, which is a fetched program.

func TestStatusShowsOldRuns(t *testing.T) {
	i := upgraded(t)
	i.Run(t, "status").Exits(0).Says(passed, failed, inconclusive, unfinished)
	for run, want := range ended {
		if got := i.Run(t, "status", run, "--json").Exits(want.exit).Summary(); got.Verdict.String() != want.verdict || got.Qualifies != (run == passed) {
			t.Errorf("%s: got %+v", run, got.Outcome)
		}
	}
}

func TestRecoverFinishesAnOldRun(t *testing.T) {
	i := upgraded(t)
	i.Run(t, "recover").Exits(0).Says(unfinished, "bank-slow: its fault stands at mutation_confirmed", "closed: its fault stands at mutation_confirmed")
	i.Run(t, "recover", unfinished).Exits(0).Says("its environment is gone")
	i.Run(t, "recover").Exits(0).Says("Nothing is unfinished")
}

func TestOldFixturesReplayWithTheSameVerdict(t *testing.T) {
	i, repo := upgraded(t), till(t)
	rehearsesAs := func(run string) {
		t.Helper()
		then := i.Run(t, "report", run, "--json", "--out", t.TempDir()).Exits(0).Summary()
		rehearsal := i.Run(t, "rehearse", repo.Dir, "--json").Exits(ended[run].exit)
		now := rehearsal.Summary()
		for n, want := range then.Scenarios {
			if got := now.Scenarios[n]; got.Verdict != want.Verdict || !slices.Equal(got.Codes, want.Codes) {
				t.Errorf("%s: want %s with %v, got %+v", want.Name, want.Verdict, want.Codes, got)
			}
		}
		if signed := rehearsal.Evidence(); signed.Version != evidence.Version || signed.JudgedBy == "" || signed.Dir != "." {
			t.Errorf("new evidence has version %d, judge %q and directory %q", signed.Version, signed.JudgedBy, signed.Dir)
		}
	}
	rehearsesAs(passed)
	fixtures := filepath.Join(repo.Dir, "fixtures")
	harness.Must(t, os.RemoveAll(fixtures))
	harness.Must(t, os.CopyFS(fixtures, os.DirFS(filepath.Join(frozen, "failed-fixtures"))))
	rehearsesAs(failed)
}

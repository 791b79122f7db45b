package experiment

import (
	"errors"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestRollBackNeedsOnlyTheJournal(t *testing.T) {
	gone := evidence.Proof{Summary: "two pods"}
	for name, tt := range map[string]struct {
		upTo  string
		proof evidence.Proof
		err   error
		want  journal.State
		undos int
	}{
		"applied":             {upTo: "Inject", proof: gone, want: journal.Restored, undos: 1},
		"never applied":       {upTo: "Prepare", want: journal.Restored},
		"gone, but not ready": {upTo: "Inject", proof: gone, err: verdict.Found(verdict.NotConverged, "0 of 2"), want: journal.Restored, undos: 1},
		"no answer":           {upTo: "Inject", err: errors.New("connection refused"), want: journal.Restoring, undos: 2},
	} {
		inWorld(t, func(t *testing.T, w *world, s *Session) {
			w.play(s, "Deploy", tt.upTo)
			undos := 0
			for range 2 {
				err := w.config.Journal.RollBack(func(Plan) (evidence.Proof, error) { undos++; return tt.proof, tt.err })
				if (err == nil) != (tt.want == journal.Restored) {
					t.Errorf("%s: got the error %v", name, err)
				}
			}
			if j, err := w.config.Journal.Read(); err != nil || j.State() != tt.want || undos != tt.undos {
				t.Errorf("%s: want %s after %d undos, got %s after %d, and %v", name, tt.want, tt.undos, j.State(), undos, err)
			}
		})
	}
}

func TestARestoreThatMeetsAChangedTargetIsAFailedRollback(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.during["Restore"] = func() error { return verdict.Found(verdict.TargetChanged, "another deployment") }
		w.play(s, "Deploy", "Restore")
		if found := s.Findings(); !found.Has(verdict.TargetChanged) || !found.Has(verdict.RollbackFailed) {
			t.Errorf("want target_changed, and the rollback_failed that keeps the environment, got %v", found)
		}
	})
}

package experiment

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func inWorld(t *testing.T, test func(*testing.T, *world, *Session)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		test(t, w, w.open())
	})
}

func TestEveryStepMayBeRepeated(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		for _, step := range script[:len(script)-1] {
			w.play(s, step, step)
			w.play(s, step, step)
		}
		w.wantCodes(s)
		for _, name := range []string{"Preflight", "Start", "Plan", "Revalidate", "Inject", "Confirm", "Restore"} {
			w.wantCalls(name, 1)
		}
		if j, err := w.config.Journal.Read(); err != nil || len(j.Transitions) != len(journal.States()) {
			t.Errorf("want all six states, got %v and %v", j.Transitions, err)
		}
	})
}

func TestACrashAfterAnyStepRepeatsNothing(t *testing.T) {
	for _, step := range script[:len(script)-1] {
		t.Run(step, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world, s *Session) {
				w.play(s, "Deploy", step)
				s = w.replace(s)
				w.play(s, step, "Converge")
				w.wantCalls("Start", 1)
				w.wantCalls("Inject", 1)
				w.wantCalls("Restore", 1)
				// The one check that holds throughout reads a counter, which bridges the gap.
				w.wantCodes(s)
			})
		})
	}
}

func TestACheckCannotPassAcrossAGap(t *testing.T) {
	for name, away := range map[string]func(*world, *Session) *Session{
		"crash": (*world).replace,
		"starvation": func(w *world, s *Session) *Session {
			w.once("Observe", func() { time.Sleep(3 * time.Second) })
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world, s *Session) {
				w.play(s, "Deploy", "Confirm")
				s = away(w, s)
				w.play(s, "Watch", "Converge")
				w.wantCodes(s, verdict.ObservationGap)
			})
		})
	}
}

func TestABriefViolationDuringSlowWorkIsSeenAndSurvivesACrash(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, s *Session) {
		w.during["Restore"] = func() error { //nolint:unparam // every hook has this type
			w.set(field.PhysicalCalls, field.Int(4))
			time.Sleep(3 * time.Second)
			w.set(field.PhysicalCalls, field.Int(3))
			return nil
		}
		w.play(s, "Deploy", "Converge")
		w.wantCodes(w.replace(s), verdict.ContractViolated)
	})
}

func TestALateInjectIsFencedOut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.play(s, "Deploy", "Prepare")
		// The inject stalls just before its mutation, and another process rolls back meanwhile.
		w.during["Revalidate"] = func() error { //nolint:unparam // every hook has this type
			w.play(w.open(), "Restore", "Restore")
			return nil
		}
		if _, err := w.try(s, "Inject"); !errors.Is(err, journal.ErrFenced) {
			t.Errorf("want the fence, got %v", err)
		}
		w.wantCalls("Inject", 0)
		w.wantCalls("Restore", 0)
	})
}

func TestAChangedTargetIsNotTouched(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.during["Revalidate"] = func() error { return verdict.Found(verdict.TargetChanged, "another pod") }
		if p := w.play(s, "Deploy", "Inject"); p.Next != api.Stop || p.Journal != journal.Prepared {
			t.Errorf("want a stop at prepared, got %+v", p)
		}
		w.play(s, "Restore", "Restore")
		w.wantCalls("Inject", 0)
		w.wantCalls("Restore", 0)
		w.wantCodes(s, verdict.TargetChanged)
	})
}

func TestAnInjectWithNoAnswerIsStillUndone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.play(s, "Deploy", "Prepare")
		w.during["Inject"] = func() error { return errors.New("connection reset") }
		if _, err := w.try(s, "Inject"); err == nil || len(s.Findings()) > 0 {
			t.Errorf("want an error to retry, and no finding, got %v and %v", err, s.Findings())
		}
		if p := w.play(w.replace(s), "Restore", "Restore"); p.Journal != journal.Restored {
			t.Errorf("want restored, got %+v", p)
		}
		w.wantCalls("Restore", 1)
	})
}

// jam makes the journal unwritable even for root, and leaves it readable.
func (w *world) jam() {
	lock := w.config.Journal.Path + ".lock"
	must(w.t, errors.Join(os.RemoveAll(lock), os.MkdirAll(lock, 0o700)))
}

func TestAnUnwritableJournalMeansNoMutation(t *testing.T) {
	for _, after := range []string{"Start", "Prepare"} {
		inWorld(t, func(t *testing.T, w *world, s *Session) {
			w.play(s, "Deploy", after)
			w.jam()
			if _, err := w.try(s, script[slices.Index(script, after)+1]); err == nil || !strings.Contains(err.Error(), "slow.json") {
				t.Errorf("want an error that names the journal, got %v", err)
			}
			_, _ = w.try(s, "Inject")
			w.wantCalls("Inject", 0)
		})
	}
}

func TestAnUnwritableJournalDoesNotKeepAFaultInPlace(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.play(s, "Deploy", "Confirm")
		w.jam()
		if _, err := w.try(s, "Restore"); err == nil {
			t.Error("a rollback that could not be journalled was reported as done")
		}
		w.wantCalls("Restore", 1)
	})
}

func TestNothingIsUndoneOnABadJournal(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.play(s, "Deploy", "Confirm")
		path := w.config.Journal.Path
		sealed, err := os.ReadFile(path)
		must(t, errors.Join(err, os.WriteFile(path, bytes.Replace(sealed, []byte(`"replicas":2`), []byte(`"replicas":9`), 1), 0o600)))
		if _, err := w.try(s, "Restore"); err == nil || !strings.Contains(err.Error(), "edited") {
			t.Errorf("want an edited journal to be refused, got %v", err)
		}
		must(t, os.Remove(path))
		w.play(s, "Restore", "Restore")
		w.wantCalls("Restore", 0)
		w.wantCodes(s, verdict.RollbackFailed)
	})
}

func TestAFailedRollbackStaysOpenInTheJournal(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.during["Restore"] = func() error { return verdict.Found(verdict.RollbackFailed, "the scale-up was refused") }
		if p := w.play(s, "Deploy", "Restore"); p.Next != api.Stop || p.Journal != journal.Restoring {
			t.Errorf("want a stop at restoration_attempted, got %+v", p)
		}
		w.wantCodes(s, verdict.RollbackFailed)
	})
}

func TestTheLeaseIsRenewedOnlyWhileAStepIsAtWork(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.play(s, "Deploy", "Watch")
		renewals := w.count("Renew")
		if renewals < 3 {
			t.Errorf("want a renewal every few seconds of 20, got %d", renewals)
		}
		time.Sleep(time.Minute)
		w.wantCalls("Renew", renewals)
	})
}

func TestRawStringsNeverReachTheRecord(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.set("customer", field.String("canary-name"))
		w.play(s, "Deploy", "Converge")
		if record, err := os.ReadFile(w.config.Record); err != nil || bytes.Contains(record, []byte("canary")) || !bytes.Contains(record, []byte(`"customer":"#`)) {
			t.Errorf("want only a hash, got %s and %v", record, err)
		}
	})
}

func TestARecordThatOutgrowsItsBoundSaysSo(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, s *Session) {
		w.play(s, "Deploy", "Confirm")
		huge, err := field.Of(make([]int, evidence.MaxRecordBytes/2))
		must(t, err)
		w.set("list", huge)
		w.play(s, "Watch", "Restore")
		w.wantCodes(s, verdict.EvidenceOverflow)
	})
}

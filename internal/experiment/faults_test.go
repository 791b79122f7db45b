package experiment

import (
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func twoFaults(r *evidence.Rules) {
	a, b := *r.Fault, *r.Fault
	a.ID, b.ID = "a", "b"
	r.Fault, r.Faults = nil, []evidence.FaultRules{a, b}
	r.Steps = []evidence.StepRules{
		{Kind: scenarios.StepStart}, {Kind: scenarios.StepInject, Fault: "a"}, {Kind: scenarios.StepInject, Fault: "b"},
		{Kind: scenarios.StepRestore, Fault: "b"}, {Kind: scenarios.StepRestore, Fault: "a"},
	}
}

func (w *world) take(s *Session, steps ...string) (last api.Progress) {
	w.t.Helper()
	for _, step := range steps {
		var err error
		last, err = w.try(s, step)
		must(w.t, err)
	}
	return last
}

var injectBoth = []string{"Deploy", "Preflight", "Start", "Prepare a", "Inject a", "Confirm a", "Prepare b", "Inject b", "Confirm b"}

func TestOnlyTheLastFaultToGoWaitsForTheApplication(t *testing.T) {
	withRules(t, twoFaults, func(_ *testing.T, w *world, s *Session) {
		w.take(s, injectBoth...)
		w.take(s, "Restore b")
		w.wantCalls("Undo", 1)
		w.wantCalls("Restore", 0)
		w.take(s, "Restore a", "Converge")
		w.wantCalls("Restore", 1)
		w.wantCodes(s)
	})
}

func TestANewWorkerRestoresEachFaultFromItsOwnJournal(t *testing.T) {
	withRules(t, twoFaults, func(t *testing.T, w *world, s *Session) {
		w.take(s, injectBoth...)
		s = w.replace(s)
		w.take(s, "Inject b", "Restore b", "Restore a")
		w.wantCalls("Inject", 2)
		for _, id := range []string{"a", "b"} {
			if j, err := w.config.Journal.Of(id).Read(); err != nil || len(j.Transitions) != len(journal.States()) {
				t.Errorf("%s: got %v and %v", id, j.Transitions, err)
			}
		}
	})
}

func TestAFaultThatStaysDoesNotKeepTheOtherInForce(t *testing.T) {
	withRules(t, twoFaults, func(t *testing.T, w *world, s *Session) {
		w.during["Undo"] = func() error {
			if w.count("Undo") == 1 {
				return verdict.Found(verdict.RollbackFailed, "refused")
			}
			return nil
		}
		w.take(s, injectBoth...)
		if b, a := w.take(s, "Restore b"), w.take(s, "Restore a"); b.Journal != journal.Restoring || a.Journal != journal.Restored {
			t.Errorf("want only a restored, got %+v and %+v", b, a)
		}
		w.wantCodes(s, verdict.RollbackFailed)
	})
}

package runner

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/run/experiments"
	"github.com/shakedown/shakedown/internal/run/recovery"
)

// journalFault leaves the journal of a fault that got through the states, with a plan that cannot be undone.
func journalFault(t *testing.T, run *Run, id api.FaultID, states ...journal.State) {
	file, err := experiments.Journal(run.Files, id.ExperimentID)
	must(t, err)
	file = file.Of(id.Fault)
	j := journal.Journal{Run: id.Run, Experiment: id.String(), Plan: []byte(`{}`)}
	for _, state := range states {
		j, err = j.Advance(state, time.Now())
		must(t, err)
	}
	sealed, err := j.Seal(file.Key)
	must(t, err)
	must(t, disk.Write(file.Path, sealed))
}

func TestRecoveryRestoresWhatItCanProveAndNoMore(t *testing.T) {
	w := newWorld(t)
	run := w.provision()
	prepared := api.FaultID{ExperimentID: api.ExperimentID{Run: run.Files.Run, Scenario: "answer-lost", Control: true}}
	injected := api.FaultID{ExperimentID: api.ExperimentID{Run: run.Files.Run, Scenario: "bank-slow"}, Fault: "slow.2"}
	journalFault(t, run, prepared, journal.Prepared)
	journalFault(t, run, injected, journal.Prepared, journal.Revalidated, journal.Injecting)
	faults, err := recovery.Pending(run.Files)
	if want := []recovery.Fault{{FaultID: injected, State: journal.Injecting}, {FaultID: prepared, State: journal.Prepared}}; !slices.Equal(faults, want) {
		t.Fatalf("got %+v and %v", faults, err)
	}
	for _, fault := range faults {
		if _, err := run.Recover(t.Context(), fault); (err == nil) != (fault.FaultID == prepared) {
			t.Errorf("%s: got %v", fault.Name(), err)
		}
	}
	if faults, err := recovery.Pending(run.Files); !slices.Equal(faults, []recovery.Fault{{FaultID: injected, State: journal.Restoring}}) {
		t.Errorf("want the unproved fault fenced and still pending, got %+v and %v", faults, err)
	}
}

func TestAWorkerThatLostTheCheckoutRestoresFromTheJournalAndStops(t *testing.T) {
	w := newWorld(t)
	run := w.provision()
	fault := api.FaultID{ExperimentID: baseline(run)}
	journalFault(t, run, fault, journal.Prepared)
	must(t, os.RemoveAll(run.Files.Path("work")))
	w.start(w.Home)
	progress, err := w.open(run.Files.Run).RestoreFault(t.Context(), fault)
	if err != nil || progress.Next != api.Stop {
		t.Errorf("got %+v and %v", progress, err)
	}
	if faults, err := recovery.Pending(run.Files); err != nil || len(faults) > 0 {
		t.Errorf("got %+v and %v", faults, err)
	}
}

func TestOneBadJournalStopsRecovery(t *testing.T) {
	run := newWorld(t).claim()
	journalFault(t, run, api.FaultID{ExperimentID: api.ExperimentID{Run: run.Files.Run, Scenario: "answer-lost"}}, journal.Prepared)
	must(t, disk.Write(run.Files.JournalPath(baseline(run)), []byte("{")))
	faults, err := recovery.Pending(run.Files)
	if _, bad := errors.AsType[recovery.BadJournal](err); !bad || len(faults) > 0 {
		t.Errorf("got %+v and %v", faults, err)
	}
}

func TestOnlyWhatNoUnfinishedRunExplainsIsAbandoned(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.warmUp()
	w.provision("busy")
	w.provider.addNamespace("forgotten", w.ID, "till-0")
	w.provider.clusters = append(w.provider.clusters, "sd-old")
	orphans, err := recovery.Abandoned(t.Context(), w.Store, w.Clusters)
	if want := "[native cluster sd-old namespace forgotten in cluster sd-warm-" + w.ID + "]"; fmt.Sprint(orphans) != want {
		t.Fatalf("got %v and %v", orphans, err)
	}
	for _, orphan := range orphans {
		must(t, orphan.Remove(t.Context(), w.Clusters))
	}
	w.provider.wantNamespaces(t, "busy")
	if len(w.provider.clusters) != 2 {
		t.Errorf("want the first run's cluster and the warm one, got %v", w.provider.clusters)
	}
}

package runner

import (
	"errors"
	"os"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/recovery"
)

func (w *world) wantTeardown(run *Run, wantKept bool) {
	w.t.Helper()
	kept, err := run.Cluster.Teardown(w.t.Context())
	if finished := w.Finished(run.Files.Run); err != nil || kept != wantKept || finished == wantKept {
		w.t.Errorf("want kept to be %t, got kept %t, finished %t and %v", wantKept, kept, finished, err)
	}
}

func TestTeardownRemovesTheRunsOwnCluster(t *testing.T) {
	w := newWorld(t)
	run := w.provision()
	w.wantTeardown(run, false)
	if _, err := os.Stat(run.Files.Path("work")); err == nil || len(w.provider.clusters) > 0 {
		t.Errorf("the working files or the clusters %v are left", w.provider.clusters)
	}
	_, err := w.Run(run.Files.Run)
	wantCode(t, err, verdict.Cancelled)
}

func TestTeardownFindsAHalfMadeCluster(t *testing.T) {
	w := newWorld(t)
	w.provider.createErr = errors.New("killed")
	run := w.admit()
	if err := run.CreateCluster(t.Context()); !errors.Is(err, w.provider.createErr) {
		t.Fatalf("got %v", err)
	}
	w.wantTeardown(run, false)
	if len(w.provider.clusters) > 0 {
		t.Errorf("%v is left", w.provider.clusters)
	}
}

func TestAForeignClusterIsAFindingAndDoesNotBlockTeardown(t *testing.T) {
	w := newWorld(t)
	w.provider.createErr = cluster.ErrForeign
	run := w.admit()
	wantCode(t, run.CreateCluster(t.Context()), verdict.TargetChanged)
	w.wantTeardown(run, false)
}

func TestTeardownOnTheWarmClusterRemovesOnlyTheRunsNamespaces(t *testing.T) {
	w := newWorld(t)
	w.warmUp()
	w.provision("neighbour")
	run := w.provision("first", "second")
	w.provider.addNamespace("foreign", "another-installation", run.Files.Run)
	w.wantTeardown(run, false)
	w.provider.wantNamespaces(t, "foreign", "neighbour")
	if len(w.provider.clusters) != 1 {
		t.Errorf("want the warm cluster alone, got %v", w.provider.clusters)
	}
}

func TestAKeptNamespaceStaysWithItsClusterUntilDiscarded(t *testing.T) {
	w := newWorld(t)
	run := w.provision("broken", "healthy")
	must(t, run.Files.Keep("broken"))
	w.wantTeardown(run, true)
	w.provider.wantNamespaces(t, "broken")
	if running, err := run.Cluster.Running(t.Context()); !running {
		t.Errorf("the cluster is gone: %v", err)
	}
	must(t, recovery.Discard(t.Context(), run.Files, run.Cluster))
	if len(w.provider.clusters) > 0 || !w.Finished(run.Files.Run) {
		t.Errorf("the run is unfinished, or %v is left", w.provider.clusters)
	}
}

func TestNothingIsTouchedOnAClusterThatWasReplaced(t *testing.T) {
	w := newWorld(t)
	w.warmUp()
	run := w.provision("lookalike")
	w.provider.replaceCluster()
	_, err := run.Cluster.Teardown(t.Context())
	wantCode(t, err, verdict.TeardownIncomplete)
	if w.Finished(run.Files.Run) {
		t.Error("the run is finished, though its namespaces may remain")
	}
	must(t, recovery.Discard(t.Context(), run.Files, run.Cluster))
	w.provider.wantNamespaces(t, "lookalike")
	if !w.Finished(run.Files.Run) {
		t.Error("the discarded run is unfinished")
	}
}

func TestAnErrorBecomesAFindingOnlyOnceTheClusterHasStopped(t *testing.T) {
	w := newWorld(t)
	run, refused := w.provision(), errors.New("connection refused")
	if err := run.Cluster.Explain(t.Context(), refused); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
	w.provider.clusters = nil
	wantCode(t, run.Cluster.Explain(t.Context(), refused), verdict.ClusterUnhealthy)
	wantCode(t, run.Cluster.Explain(t.Context(), verdict.Found(verdict.E2EFailed, "red")), verdict.E2EFailed)
}

package runner

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/experiments"
)

func baseline(run *Run) api.ExperimentID {
	return api.ExperimentID{Run: run.Files.Run, Scenario: "baseline"}
}

func TestAnExperimentNeedsOnlyWhatItIsHanded(t *testing.T) {
	w := newWorld(t)
	run := w.provision()
	must(t, commit.Built(run.Files).Save(commit.Images{}))
	scenario, err := run.Commit.Scenario(t.Context(), "bank-slow")
	must(t, err)
	scenario.Name = "generated"
	spec, err := run.Commit.Resolve(t.Context(), scenario, false)
	must(t, err)
	if len(spec.Deployment.Objects) == 0 || spec.Rules.Name != "generated" || spec.Rules.Fault == nil {
		t.Errorf("got %+v", spec)
	}

	must(t, os.RemoveAll(run.Files.Path("work", "source")))
	w.start(w.Home)
	run = w.open(run.Files.Run)
	opened, err := run.Experiments.Open(spec)
	must(t, err)
	id := api.ExperimentID{Run: run.Files.Run, Scenario: "generated"}
	if found, err := run.Experiment(t.Context(), id); found != opened {
		t.Errorf("want the open experiment, got %v", err)
	}
	opened.Close()
	if _, err := run.Experiment(t.Context(), id); err == nil {
		t.Error("a closed experiment is still in its set")
	}
}

func TestAFailedExperimentCountsBeforeTheReport(t *testing.T) {
	w := newWorld(t)
	run := w.admit()
	scenario, err := run.Commit.Scenario(t.Context(), "baseline")
	must(t, err)
	loaded, err := run.Commit.Load(t.Context())
	must(t, err)
	_, err = run.Experiments.Open(experiments.Spec{Scenario: scenario, Rules: judge.RulesFor(loaded.Project, scenario), Fixtures: w.repo})
	must(t, err)
	result, err := run.Judge(t.Context(), baseline(run), verdict.Findings{verdict.Found(verdict.DeployFailed, "no pod")})
	if err != nil || result.Verdict != verdict.Failed {
		t.Fatalf("got %+v and %v", result, err)
	}
	if attempt := w.lastAttempt(); attempt.Verdict != verdict.Failed || !slices.Contains(attempt.Codes, verdict.DeployFailed) {
		t.Errorf("got %+v", attempt)
	}
	if kept, _ := run.Files.Kept(); len(kept) > 0 {
		t.Errorf("only a failed rollback keeps a namespace, got %v", kept)
	}
}

func TestAFailedRollbackKeepsItsNamespaceEvenIfNothingCanBeJudged(t *testing.T) {
	w := newWorld(t)
	must(t, os.Remove(filepath.Join(w.repo, "fixtures", "baseline.json")))
	run := w.admit(rehearse)
	_, err := run.Judge(t.Context(), baseline(run), verdict.Findings{verdict.Found(verdict.RollbackFailed, "no answer")})
	wantCode(t, err, verdict.FixtureOutdated)
	if kept, _ := run.Files.Kept(); !slices.Equal(kept, []string{baseline(run).Namespace()}) {
		t.Errorf("got %v", kept)
	}
}

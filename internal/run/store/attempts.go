package store

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// An attempt is a run's note for later runs under the same contract.
type attempt struct {
	evidence.Attempt
	// Experiments holds the verdicts behind the scores, by name, so that none counts twice.
	Experiments map[string]verdict.Verdict `json:"experiments,omitempty"`
}

// Build is saved by the build stage. It is the digest of the images and the objects.
func (r *Run) Build() File[string] { return File[string](r.Path("build.json")) }

func (r *Run) contract() string { return strings.TrimPrefix(r.Request.Contract, "sha256:") }

// isAttempt is false for a rehearsal and a search, which say nothing of whether a commit qualifies.
func (r *Run) isAttempt() bool { return !r.Request.Rehearse && r.Request.Explore == nil }

// RecordAttempt notes the run's verdict so far. Call it as soon as anything fails, so that stopping the run does not erase the failure.
func (r *Run) RecordAttempt(v verdict.Verdict, codes []verdict.Code) error {
	return r.changeAttempt(func(a *attempt) { a.Verdict, a.Codes = v, codes })
}

// RecordExperiment notes how one of a scenario's experiments went.
func (r *Run) RecordExperiment(id api.ExperimentID, result api.ExperimentResult) error {
	return r.changeAttempt(func(a *attempt) {
		if _, counted := a.Experiments[id.Name()]; !counted {
			a.Experiments[id.Name()], a.Scores[id.Scenario] = result.Verdict, a.Scores[id.Scenario].With(result.Verdict)
		}
		if result.Verdict == verdict.Failed {
			a.Verdict, a.Codes = result.Verdict, result.Codes
		}
	})
}

func (r *Run) changeAttempt(change func(*attempt)) error {
	if !r.isAttempt() {
		return nil
	}
	unlock, err := filelock.Lock(r.Path("stages", "attempt.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	file := File[attempt](r.Store.Home.Path("attempts", r.contract(), r.Run+".json"))
	a, _, err := file.Load()
	build, _, buildErr := r.Build().Load()
	if err := cmp.Or(err, buildErr); err != nil {
		return err
	} else if a.Experiments == nil {
		a.Experiments, a.Scores = map[string]verdict.Verdict{}, map[string]evidence.Score{}
	}
	// The checkout holds every scenario's rules, so it is too large to read after each experiment.
	if a.Tree == "" {
		checkout, found, err := r.Checkout().Load()
		if !found {
			return err
		}
		a.Tree = checkout.Commit.Tree
	}
	a.Run, a.Commit, a.Build, a.Ended = r.Run, r.Request.Commit, build, time.Now().UTC()
	a.Draft, a.Partial = r.Request.Draft, len(r.Request.Scenarios) > 0
	change(&a)
	return file.Save(a)
}

// EarlierAttempts lists this machine's other runs under the same contract, oldest first.
func (r *Run) EarlierAttempts() (attempts []evidence.Attempt, _ error) {
	checkout, _, err := r.Checkout().Load()
	if err != nil || !r.isAttempt() {
		return nil, err
	}
	// The first release kept a directory for each tree and contract.
	for _, dir := range []string{r.contract(), checkout.Commit.Tree + "-" + r.contract()} {
		names, err := list(r.Store.Home.Path("attempts", dir))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if name == r.Run+".json" || filepath.Ext(name) != ".json" {
				continue
			}
			a, err := File[attempt](r.Store.Home.Path("attempts", dir, name)).Require()
			if err != nil {
				return nil, err
			}
			a.Tree = cmp.Or(a.Tree, checkout.Commit.Tree)
			attempts = append(attempts, a.Attempt)
		}
	}
	slices.SortFunc(attempts, oldestFirst)
	return attempts, nil
}

// FleetAttempts adds the failures on other machines. One replaces this machine's own note of the same run, which is out of
// date if the machine was lost during that run.
func (r *Run) FleetAttempts(ctx context.Context) ([]evidence.Attempt, error) {
	attempts, err := r.EarlierAttempts()
	if err != nil || r.Store.FleetFailures == nil || !r.isAttempt() {
		return attempts, err
	}
	failures, err := r.Store.FleetFailures(ctx)
	for _, failure := range failures {
		if failure.Contract == r.Request.Contract && failure.Run != r.Run {
			attempts = append(slices.DeleteFunc(attempts, func(a evidence.Attempt) bool { return a.Run == failure.Run }), failure.Attempt)
		}
	}
	slices.SortFunc(attempts, oldestFirst)
	return attempts, err
}

func oldestFirst(a, b evidence.Attempt) int { return a.Ended.Compare(b.Ended) }

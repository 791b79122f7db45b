// Package attest gathers what a run has recorded, has it judged, and signs the evidence.
package attest

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/internal/run/trials"
)

// A Signer is the program that vouches for a run.
type Signer struct {
	Version string
	// FleetFailures lists the runs that failed on any machine. It is nil for a machine that is not shared.
	FleetFailures func(context.Context) ([]api.Failure, error)
}

// Sign signs a run's evidence unless that has been done, and returns the evidence as verified.
func (s Signer) Sign(ctx context.Context, run *store.Run, stages []evidence.Stage) (evidence.Run, error) {
	unlock, err := filelock.Lock(run.Path("stages", "report.lock"))
	if err != nil {
		return evidence.Run{}, err
	}
	defer unlock()
	if _, err := run.Evidence(); errors.Is(err, fs.ErrNotExist) {
		if err := s.write(ctx, run, stages); err != nil {
			return evidence.Run{}, err
		}
	}
	signed, err := run.Evidence()
	if err != nil {
		return evidence.Run{}, err
	}
	return signed.Open()
}

func (s Signer) write(ctx context.Context, run *store.Run, stages []evidence.Stage) error {
	collected, err := s.collect(run, stages)
	if err != nil {
		return err
	}
	judged := judge.Run(collected)
	// Before signing a pass, check whether the same tree and contract failed on another machine.
	if judged.Outcome.Verdict == verdict.Passed && s.FleetFailures != nil && !run.Request.Rehearse && !judged.OnlySearched() {
		failures, err := s.FleetFailures(ctx)
		if err != nil {
			return err
		}
		judged = judge.Run(withFailures(judged, failures))
	}
	// A run that did not get past its checkout is not an attempt.
	if len(stages) > 0 && len(stages[0].Findings) == 0 {
		if err := run.RecordAttempt(judge.Attempt(judged), judged.Outcome.Codes); err != nil {
			return err
		}
	}
	key, err := run.Store.Home.SigningKey()
	if err != nil {
		return err
	}
	envelope, err := evidence.Sign(judged, key)
	if err != nil {
		return err
	}
	telemetry.RecordRun(ctx, judged)
	for _, scenario := range judged.Scenarios {
		telemetry.RecordFault(ctx, scenario)
	}
	return disk.Write(run.Path(store.EvidenceFile), envelope)
}

// collect gathers whatever the stages got as far as saving.
func (s Signer) collect(run *store.Run, stages []evidence.Stage) (evidence.Run, error) {
	checkout, _, checkoutErr := run.Checkout().Load()
	built, _, builtErr := commit.Built(run).Load()
	cluster, _, clusterErr := run.Cluster().Load()
	isolation, _, isolationErr := commit.Isolation(run).Load()
	attempts, attemptsErr := run.EarlierAttempts(checkout.Commit.Tree)
	errs := []error{checkoutErr, builtErr, clusterErr, isolationErr, attemptsErr}
	request := run.Request
	collected := evidence.Run{
		Version: evidence.Version, JudgedBy: s.Version, ID: run.Run,
		Project: request.Project, Dir: request.Directory(), Commit: request.Commit, Tree: checkout.Commit.Tree,
		Source: evidence.Runtime, Draft: request.Draft, Started: run.Started, Ended: time.Now().UTC(),
		Contract: checkout.Contract, Cluster: cluster.Identity, Isolation: string(isolation), Stages: stages, Attempts: attempts,
		Images: built.Evidence(), Scenarios: []evidence.Scenario{},
	}
	collected.Contract.Digest = request.Contract
	if request.Rehearse {
		collected.Source = evidence.Fixture
	}
	if checkout.Search != nil || request.Explore != nil {
		search, _, err := trials.Account(run).Load()
		search.Alone = request.Explore != nil
		collected.Search, errs = &search, append(errs, err)
	}
	for _, rules := range checkout.Rules {
		record, _, recordErr := run.Record(api.ExperimentID{Scenario: rules.Name}).Load()
		control, _, controlErr := run.Record(api.ExperimentID{Scenario: rules.Name, Control: true}).Load()
		collected.Scenarios = append(collected.Scenarios, evidence.Scenario{Rules: rules, Experiment: record, Control: control})
		errs = append(errs, recordErr, controlErr)
	}
	return collected, errors.Join(errs...)
}

// withFailures adds the fleet's failures of the same tree and contract to a run's attempts. They replace
// this machine's own note of the same run, which is out of date if the machine was lost during that run.
func withFailures(run evidence.Run, failures []api.Failure) evidence.Run {
	for _, failure := range failures {
		if failure.Tree == run.Tree && failure.Contract == run.Contract.Digest {
			others := slices.DeleteFunc(run.Attempts, func(a evidence.Attempt) bool { return a.Run == failure.Run })
			run.Attempts = append(others, failure.Attempt)
		}
	}
	slices.SortFunc(run.Attempts, store.OldestFirst)
	return run
}

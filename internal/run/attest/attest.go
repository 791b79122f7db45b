// Package attest gathers what a run has recorded, has it judged, and signs the evidence.
package attest

import (
	"context"
	"errors"
	"io/fs"
	"runtime/debug"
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
		// Reading the evidence back would otherwise add to all that writing it took.
		debug.FreeOSMemory()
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
	// Before signing a pass, check whether the same thing failed on another machine.
	if judged.Outcome.Verdict == verdict.Passed {
		if collected.Attempts, err = sameAttempts(run, collected.Tree, func() ([]evidence.Attempt, error) { return run.FleetAttempts(ctx) }); err != nil {
			return err
		}
		judged = judge.Run(collected)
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
	// Signing takes large blocks, which cannot reuse the scattered memory that judging has left.
	debug.FreeOSMemory()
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
	_, exposed, exposureErr := commit.Exposure(run).Load()
	attempts, attemptsErr := sameAttempts(run, checkout.Commit.Tree, run.EarlierAttempts)
	errs := []error{checkoutErr, builtErr, clusterErr, isolationErr, exposureErr, attemptsErr}
	request := run.Request
	collected := evidence.Run{
		Version: evidence.Version, JudgedBy: s.Version, ID: run.Run,
		Project: request.Project, Dir: request.Directory(), Commit: request.Commit, Tree: checkout.Commit.Tree,
		Source: evidence.Runtime, Draft: request.Draft, Partial: len(request.Scenarios) > 0, Started: run.Started, Ended: time.Now().UTC(),
		Contract: checkout.Contract, Cluster: cluster.Identity, Isolation: string(isolation), KeyExposed: exposed, Stages: stages, Attempts: attempts,
		Images: built.Evidence(), Loop: checkout.Loop, Scenarios: []evidence.Scenario{},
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
		scenario, err := records(run, evidence.Scenario{Rules: rules, Streak: checkout.Streaks[rules.Name]})
		collected.Scenarios, errs = append(collected.Scenarios, scenario), append(errs, err)
	}
	return collected, errors.Join(errs...)
}

// records fills in those that a scenario has.
func records(run *store.Run, s evidence.Scenario) (_ evidence.Scenario, err error) {
	var all []evidence.Record
	for repeat := range max(1, s.Streak.Times) {
		record, _, err := run.Record(api.ExperimentID{Scenario: s.Rules.Name, Repeat: repeat}).Load()
		if err != nil {
			return s, err
		} else if record != nil {
			all = append(all, *record)
		}
	}
	s.Control, _, err = run.Record(api.ExperimentID{Scenario: s.Rules.Name, Control: true}).Load()
	return judge.WithRecords(s, all), err
}

func sameAttempts(run *store.Run, tree string, list func() ([]evidence.Attempt, error)) ([]evidence.Attempt, error) {
	build, _, buildErr := run.Build().Load()
	all, err := list()
	return judge.Same(all, tree, build), errors.Join(buildErr, err)
}

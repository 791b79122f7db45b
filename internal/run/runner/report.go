package runner

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/run/store"
)

// Report judges all that was recorded, and signs it. A run is signed once.
func (r *Run) Report(ctx context.Context, stages []evidence.Stage, fleet FleetFailures) (evidence.Run, error) {
	defer r.working.lock("report")()
	signed, err := r.Evidence()
	if errors.Is(err, fs.ErrNotExist) {
		if err = r.sign(ctx, stages, fleet); err == nil {
			signed, err = r.Evidence()
		}
	}
	if err != nil {
		return evidence.Run{}, err
	}
	return signed.Open()
}

func (r *Run) sign(ctx context.Context, stages []evidence.Stage, fleet FleetFailures) error {
	run, err := r.collect(stages)
	if err != nil {
		return err
	}
	// Only a pass could hide a failure, so no other evidence waits for the fleet's answer.
	if run = judge.Run(run); run.Outcome.Verdict == verdict.Passed && r.machine.Shared && !r.Request.Rehearse {
		failures, err := fleet(ctx)
		if err != nil {
			return err
		}
		run = judge.Run(withFailures(run, failures))
	}
	// A run that never got past its checkout tried nothing.
	if len(stages) > 0 && len(stages[0].Findings) == 0 {
		if err := r.RecordAttempt(run.Outcome.Verdict, run.Outcome.Codes); err != nil {
			return err
		}
	}
	key, err := r.machine.Home.SigningKey()
	if err != nil {
		return err
	}
	envelope, err := evidence.Sign(run, key)
	if err != nil {
		return err
	}
	telemetry.RecordRun(ctx, run)
	for _, s := range run.Scenarios {
		telemetry.RecordFault(ctx, s)
	}
	return disk.Write(r.Path(store.EvidenceFile), envelope)
}

// collect gathers whatever the stages got as far as saving.
func (r *Run) collect(stages []evidence.Stage) (evidence.Run, error) {
	a, _, admittedErr := disk.Load[admitted](r.Path(admittedFile))
	b, _, builtErr := disk.Load[built](r.Path(builtFile))
	g, _, groundErr := disk.Load[ground](r.Path(groundFile))
	isolation, _, isolationErr := disk.Load[sandbox.Isolation](r.Path(isolationFile))
	attempts, attemptsErr := r.EarlierAttempts(a.Commit.Tree)
	run := evidence.Run{
		Version: evidence.Version, JudgedBy: r.machine.Version, ID: r.Run,
		Project: r.Request.Project, Dir: r.Request.Directory(), Commit: r.Request.Commit, Tree: a.Commit.Tree,
		Source: evidence.Runtime, Draft: r.Request.Draft, Started: r.Started, Ended: time.Now().UTC(),
		Contract: a.Contract, Cluster: g.Identity, Isolation: string(isolation), Stages: stages, Attempts: attempts,
		Scenarios: []evidence.Scenario{},
	}
	if run.Contract.Digest = r.Request.Contract; r.Request.Rehearse {
		run.Source = evidence.Fixture
	}
	for _, key := range slices.Sorted(maps.Keys(b.Images)) {
		run.Images = append(run.Images, b.Images[key].Evidence())
	}
	errs := []error{admittedErr, builtErr, groundErr, isolationErr, attemptsErr}
	for _, rules := range a.Rules {
		record, recordErr := r.record(api.ExperimentID{Run: r.Run, Scenario: rules.Name})
		control, controlErr := r.record(api.ExperimentID{Run: r.Run, Scenario: rules.Name, Control: true})
		run.Scenarios = append(run.Scenarios, evidence.Scenario{Rules: rules, Experiment: record, Control: control})
		errs = append(errs, recordErr, controlErr)
	}
	return run, errors.Join(errs...)
}

// FleetFailures lists the runs that failed on any machine.
type FleetFailures func(context.Context) ([]api.Failure, error)

// withFailures adds to a run's attempts the failures of its tree and contract. What the fleet says of an
// attempt replaces this machine's note, which is unfinished if the machine was lost during that run.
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

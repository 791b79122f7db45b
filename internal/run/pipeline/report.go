package pipeline

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telemetry"
)

// EvidenceFile is the name of the signed evidence.
const EvidenceFile = "evidence.dsse.json"

// Signed is a run's evidence, and the key that verifies it.
type Signed struct{ Envelope, PublicKey []byte }

// Open verifies the signature, and gives a run that qualifies only if `verify` would accept it.
func (s Signed) Open() (evidence.Run, error) {
	key, err := evidence.ParsePublicKey(s.PublicKey)
	if err != nil {
		return evidence.Run{}, err
	}
	run, err := evidence.Open(s.Envelope, key)
	return judge.Standing(run), err
}

// Evidence reads what Report signed. The error is fs.ErrNotExist where it has not.
func (r *Run) Evidence() (signed Signed, err error) {
	if signed.Envelope, err = os.ReadFile(r.path(EvidenceFile)); err != nil {
		return signed, err
	}
	signed.PublicKey, err = os.ReadFile(r.machine.Home.Path("keys", "signer.pub"))
	return signed, err
}

// Dir is where the run's evidence, journals and logs are kept.
func (r *Run) Dir() string { return r.dir }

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
		if err := r.recordAttempt(run.Outcome.Verdict, run.Outcome.Codes); err != nil {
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
	return disk.Write(r.path(EvidenceFile), envelope)
}

// collect gathers whatever the stages got as far as saving.
func (r *Run) collect(stages []evidence.Stage) (evidence.Run, error) {
	a, _, admittedErr := disk.Load[admitted](r.path(admittedFile))
	b, _, builtErr := disk.Load[built](r.path(builtFile))
	g, _, groundErr := disk.Load[ground](r.path(groundFile))
	isolation, _, isolationErr := disk.Load[sandbox.Isolation](r.path(isolationFile))
	attempts, attemptsErr := r.earlierAttempts(a.Commit.Tree)
	run := evidence.Run{
		Version: evidence.Version, JudgedBy: r.machine.Version, ID: r.Run,
		Project: r.Request.Project, Dir: r.Request.Directory(), Commit: r.Request.Commit, Tree: a.Commit.Tree,
		Source: evidence.Runtime, Draft: r.Request.Draft, Started: r.Started, Ended: time.Now().UTC(),
		Contract: a.Contract, Cluster: g.Cluster, Isolation: string(isolation), Stages: stages, Attempts: attempts,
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

// Outcome is a run's verified evidence. Where this machine has none, it is an inconclusive run with nothing in it.
func (m *Machine) Outcome(id string) evidence.Run {
	if r, err := m.Lookup(id); err == nil {
		if signed, err := r.Evidence(); err == nil {
			if run, err := signed.Open(); err == nil {
				return run
			}
		}
	}
	return evidence.Run{ID: id}
}

// IsRunDir reports whether a directory is some run's Dir, in any installation.
func IsRunDir(dir string) bool {
	claim, _, _ := disk.Load[Claim](filepath.Join(dir, "claim.json"))
	return claim.Run != ""
}

package release

import (
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/recovery"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

func TestAnOldLockHolds(t *testing.T) {
	i, repo := upgraded(t), till(t)
	settings, err := i.Settings()
	harness.Must(t, err)
	serial, err := i.Serial("till")
	if harness.Must(t, err); serial != 1 || settings.MinSerial["till"] != 1 {
		t.Errorf("want serial 1, got %d and a minimum of %v", serial, settings.MinSerial)
	}
	check := func() verdict.Findings {
		loaded, err := project.Load(t.Context(), repo.Dir)
		harness.Must(t, err)
		_, findings := contract.Check(loaded.Lock, loaded.Contract, settings.Reviewers, serial)
		return findings
	}
	i.Run(t, "validate", repo.Dir).Exits(0)
	if findings := check(); len(findings) > 0 {
		t.Errorf("the files are unchanged, and got %v", findings)
	}
	repo.Edit("scenarios/bank-slow.yaml", "latency: 300", "latency: 30")
	if findings := check(); !findings.Has(verdict.ContractChanged) {
		t.Errorf("a scenario was weakened, and got %v", findings)
	}
}

func TestAnOldKeySignsForItsOldPublicKey(t *testing.T) {
	key, err := upgraded(t).SigningKey()
	harness.Must(t, err)
	envelope, err := evidence.Sign(evidence.Run{Version: evidence.Version}, key)
	harness.Must(t, err)
	_, err = store.Signed{Envelope: envelope, PublicKey: read(t, signerKey)}.Open()
	harness.Must(t, err)
}

func TestOldLogsAreShown(t *testing.T) {
	upgraded(t).Run(t, "logs", passed).Exits(0).Says("checking the till", "answer-lost.control")
}

func TestRecoveryReadsOldJournals(t *testing.T) {
	runs, err := store.Open(upgraded(t).Home)
	harness.Must(t, err)
	for id, want := range map[string]int{passed: 0, unfinished: 2} {
		run, err := runs.Lookup(id)
		harness.Must(t, err)
		pending, err := recovery.Pending(run)
		if harness.Must(t, err); len(pending) != want {
			t.Errorf("%s: want %d faults in force, got %+v", id, want, pending)
		}
		for _, p := range pending {
			if p.State != journal.Activated {
				t.Errorf("%s stands at %s", p.Name(), p.State)
			}
		}
	}
}

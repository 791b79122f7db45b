//go:build real

package acceptance

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

func TestExampleQualifies(t *testing.T) {
	i := harness.New(t)
	repo := harness.Courier(t)
	previous := repo.Commit("Add courier")
	repo.Edit("internal/worker/cases.go", "progress was not announced", "progress was lost").Review(i)
	p := i.Qualify(t, repo).Exits(0)
	run, out := p.Evidence(), p.Summary().Out

	t.Run("every scenario has its proofs and its teeth", func(t *testing.T) {
		if len(run.Scenarios) != 18 {
			t.Errorf("want 18 scenarios, got %d", len(run.Scenarios))
		}
		for _, s := range run.Scenarios {
			if s.Rules.Name == "baseline" {
				continue
			}
			for _, f := range s.Rules.AllFaults() {
				if got := states(s.Experiment.Fault(f.ID)); !slices.Equal(got, journal.States()) || s.Control.Fault(f.ID).Activation == nil {
					t.Errorf("%s: the journal of %s is %v, and its control has %+v", s.Rules.Name, f.Summary, got, s.Control.Fault(f.ID))
				}
			}
			if !s.Judgement.FaultProved || s.Judgement.Control == nil || !slices.Equal(s.Judgement.Control.Violated, s.Rules.Violates) {
				t.Errorf("%s: its control gave %+v", s.Rules.Name, s.Judgement.Control)
			}
		}
	})
	t.Run("the evidence shows the pods and the bytes", func(t *testing.T) {
		deleted := harness.Scenario(t, run, "worker-deleted").Experiment
		old, replacement := deleted.Activation.Facts["pod_uid"].Text(), deleted.Restoration.Facts["replacement_uid"].Text()
		pinned, _ := json.Marshal(deleted.Identity)
		if len(replacement) != len(old) || !strings.Contains(string(pinned), old) || strings.Contains(string(pinned), replacement) {
			t.Errorf("want a pinned pod and a new one, got %s and %s", old, replacement)
		}
		if bytes, _ := harness.Scenario(t, run, "broker-slow").Experiment.Activation.Facts["bytes"].Number(); bytes <= 0 {
			t.Errorf("%v bytes met the toxic", bytes)
		}
		if isolates := run.Cluster.IsolatesNamespaces; isolates == nil || !*isolates || run.Isolation != "bubblewrap" {
			t.Errorf("got %+v and isolation %q", run.Cluster, run.Isolation)
		}
	})
	t.Run("the upgrade began on the previous commit's image", func(t *testing.T) {
		earlier := slices.DeleteFunc(slices.Clone(run.Images), func(image evidence.Image) bool { return image.Origin != evidence.Earlier })
		if len(earlier) != 1 || earlier[0].Commit != previous {
			t.Fatalf("got %+v", earlier)
		}
		for name, want := range map[string]int{"worker-upgraded": 2, "baseline": 0} {
			if pinned, _ := json.Marshal(harness.Scenario(t, run, name).Experiment.Identity); strings.Count(string(pinned), earlier[0].ID) != want {
				t.Errorf("%s: want %d pods on the earlier image, got %s", name, want, pinned)
			}
		}
	})
	t.Run("verify accepts it, and nothing like it", func(t *testing.T) {
		i.Verify(t, out, "--commit", repo.Git("rev-parse", "HEAD"), "--isolation", "bubblewrap").Exits(0)
		i.Verify(t, out, "--commit", strings.Repeat("a", 40)).Exits(1).Says("is about commit")
		i.Verify(t, tampered(t, out)).Exits(1).Says("signature does not match")

		stranger := home.Home{Dir: t.TempDir()}
		_, err := stranger.SigningKey()
		harness.Must(t, err)
		i.Verify(t, out, "--key", stranger.Path("keys", "signer.pub")).Exits(1).Says("signature does not match")
	})
	t.Run("cosign accepts it", func(t *testing.T) {
		cosign, err := programs.Path(t.Context(), "cosign", io.Discard)
		harness.Must(t, err)
		for commit, accepted := range map[string]bool{run.Commit: true, "another": false} {
			output, err := exec.Command(cosign, "verify-blob-attestation", "--insecure-ignore-tlog", "--type", evidence.PredicateType,
				"--key", filepath.Join(out, "signer.pub"), "--signature", filepath.Join(out, store.EvidenceFile),
				"--digestAlg", "sha256", "--digest", fmt.Sprintf("%x", sha256.Sum256([]byte(commit)))).CombinedOutput()
			if (err == nil) != accepted {
				t.Errorf("commit %s: %v\n%s", commit, err, output)
			}
		}
	})
	t.Run("the key is private", func(t *testing.T) {
		if info, err := os.Stat(i.Path("keys", "signer.key")); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("got %v, %v", info, err)
		}
	})
}

// tampered copies an --out directory, with one bit of the payload changed.
func tampered(t *testing.T, out string) string {
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS(out)))
	path := filepath.Join(dir, store.EvidenceFile)
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	var envelope dsse.Envelope
	harness.Must(t, json.Unmarshal(data, &envelope))
	payload, err := envelope.DecodeB64Payload()
	harness.Must(t, err)
	payload[len(payload)/2] ^= 1
	envelope.Payload = base64.StdEncoding.EncodeToString(payload)
	data, err = json.Marshal(envelope)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, data, 0o600))
	return dir
}

const failingTest = `

import "testing"

func TestPlanted(t *testing.T) { t.Fatal("planted") }
`

func TestFailingUnitTestDeploysNothing(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Courier(t, "baseline").Write("planted/planted_test.go", "package planted"+failingTest).Review(i)
	p := i.Qualify(t, repo).Exits(1).Finds(verdict.CIFailed)
	run := p.Evidence()
	if !slices.Equal(begun(run), []evidence.StageName{evidence.Checkout, evidence.CI}) || !slices.Contains(run.Stages[1].FailedTests, "TestPlanted") {
		t.Errorf("got %+v", run.Stages)
	}
	i.Verify(t, p.Summary().Out).Exits(1).Says("its verdict is failed")
	i.Run(t, "logs", run.ID, "--only", "ci").Exits(0).Says("planted")
}

func TestFailingE2ETestRunsNoChaos(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Relay(t).Edit("e2e/api.sh", "/ready", "/missing").Review(i)
	run := i.Qualify(t, repo).Exits(1).Finds(verdict.E2EFailed).Evidence()
	if slices.Contains(begun(run), evidence.Chaos) || slices.ContainsFunc(run.Scenarios, func(s evidence.Scenario) bool { return s.Experiment != nil }) {
		t.Errorf("chaos began: %+v", run.Stages)
	}
}

func TestCallingTwiceFailsWithWantAgainstGot(t *testing.T) {
	shared.join(t)
	const call = "call := a.payments.Charge(ctx, a.Job, number)"
	i, out := harness.Warm(t), t.TempDir()
	repo := harness.Courier(t, "baseline").Review(i).Edit("internal/worker/cases.go", call, "a.payments.Charge(ctx, a.Job, number); "+call)
	repo.Commit("Charge twice")
	i.Run(t, "run", repo.Dir, "--out", out).Exits(1).
		Says("physical_external_calls: want 3, got 6", "duplicate_external_calls: want 0, got 3", "report: "+filepath.Join(out, "report.html"))
	if got := harness.ReadEvidence(t, out).Outcome; got.Verdict != verdict.Failed {
		t.Errorf("got %+v", got)
	}
}

// The API hangs up after ten seconds, which must not stand in for the client's own timeout.
func TestACallbackWithNoTimeoutFails(t *testing.T) {
	shared.join(t)
	repo := harness.Courier(t, "callback-timeout").Edit("internal/api/client.go", "Timeout: 3 * time.Second", "Timeout: 0 * time.Second")
	harness.Warm(t).Run(t, "run", repo.Dir, "--draft").Exits(1).Says("want fleet.callback_failures > 0, got fleet.callback_failures = 0")
}

func TestSomeScenariosPassAndDoNotQualify(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	p := i.Qualify(t, harness.Relay(t).Review(i), "--scenario", "worker-deleted").Exits(0)
	i.Verify(t, p.Summary().Out).Exits(1).Says("it is partial")
}

func TestHarmlessControlIsInconclusive(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Courier(t, "response-lost").Edit("scenarios/response-lost.yaml", `COURIER_RETRY_AMBIGUOUS: "true"`, `COURIER_RETRY_AMBIGUOUS: "false"`)
	if got := i.Qualify(t, repo.Review(i)).Exits(3).Summary().Codes; !slices.Equal(got, []verdict.Code{verdict.ControlDidNotFail}) {
		t.Errorf("got %v", got)
	}
}

func TestAnUpgradeFromAMissingCommitIsRefusedAtOnce(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Courier(t, "worker-upgraded").Review(i)
	if run := i.Qualify(t, repo).Exits(4).Finds(verdict.RevisionUnusable).Evidence(); slices.Contains(begun(run), evidence.CI) {
		t.Errorf("got %+v", run.Stages)
	}
}

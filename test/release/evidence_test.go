package release

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

var signerKey = filepath.Join(frozen, "home", "keys", "signer.pub")

func evidenceOf(run string) string {
	return filepath.Join(frozen, "home", "runs", run, store.EvidenceFile)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return content
}

func TestOldEvidenceVerifiesUnderItsOwnRules(t *testing.T) {
	i := harness.New(t)
	verify := func(run string, flags ...string) *harness.Process {
		return i.Run(t, append([]string{"verify", evidenceOf(run), "--key", signerKey}, flags...)...)
	}
	const saysSo = "version 1, and was judged under the older rules that it recorded"
	verify(passed, "--commit", "735ccc3", "--project", "till", "--isolation", "bubblewrap").Exits(0).Says("qualifies: till", saysSo)
	verify(passed, "--json").Exits(0).Says(`"qualifies": true`, `"evidence_version": 1`, saysSo)
	verify(passed, "--project", "shop").Exits(1).Says(`not "shop"`)
	verify(passed, "--dir", ".").Exits(1).Says("too old to name its directory")
	verify(passed, "--dir", "").Exits(2).Says("--dir is empty")
	verify(failed).Exits(1).Says("its verdict is failed", saysSo)
	verify(inconclusive).Exits(1).Says("its verdict is inconclusive", saysSo)
	verify(retried).Exits(1).Says("run " + flaked + " failed on the same tree")
	verify(retried, "--accept-earlier-failure").Exits(0)
}

// addedSince matches the keys that explain a judgement, which the release did not write.
var addedSince = regexp.MustCompile(`,"(by":"\w+"|since_ms":\d+|score":\{[^}]*\})`)

func TestOldRecordsAreJudgedAsTheyWere(t *testing.T) {
	key, err := evidence.ParsePublicKey(read(t, signerKey))
	harness.Must(t, err)
	for run, want := range ended {
		signed, err := evidence.Open(read(t, evidenceOf(run)), key)
		harness.Must(t, err)
		again := judge.Run(signed)
		if got := again.Outcome.Verdict.String(); got != want.verdict {
			t.Errorf("%s: want %s, got %+v", run, want.verdict, again.Outcome)
		}
		for n, s := range signed.Scenarios {
			then, _ := json.Marshal(s.Judgement)
			now, _ := json.Marshal(again.Scenarios[n].Judgement)
			if !bytes.Equal(then, addedSince.ReplaceAll(now, nil)) {
				t.Errorf("%s, %s: the release judged\n%s\nand today's program\n%s", run, s.Rules.Name, then, now)
			}
		}
	}
}

func TestReportsRenderFromOldEvidence(t *testing.T) {
	i := upgraded(t)
	for run, want := range ended {
		out := t.TempDir()
		summary := i.Run(t, "report", run, "--json", "--out", out).Exits(0).Summary()
		// The release signed that the retried run qualifies, which its own verify refused.
		if summary.Verdict.String() != want.verdict || summary.Qualifies != (run == passed) {
			t.Errorf("%s: got %+v", run, summary.Outcome)
		}
		for _, name := range []string{"report.html", "summary.md", "junit.xml"} {
			text := string(read(t, filepath.Join(out, name)))
			if !strings.Contains(text, "answer-lost") || strings.Contains(text, "does not qualify") == (run == passed) && want.exit == 0 {
				t.Errorf("%s: %s lacks a scenario, or is wrong about qualifying", run, name)
			}
		}
		if !bytes.Equal(read(t, filepath.Join(out, store.EvidenceFile)), read(t, evidenceOf(run))) {
			t.Errorf("%s: the evidence was not copied as it is", run)
		}
	}
	i.Run(t, "report", passed, "--runbook", "--out", t.TempDir()).Exits(0).Says("answer-lost")
}

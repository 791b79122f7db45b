package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

// dirWith makes a directory whose files each hold "old".
func dirWith(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		harness.Must(t, disk.Publish(filepath.Join(dir, name), []byte("old")))
	}
	return dir
}

// wantOnly checks that one file matches the pattern, and what it holds.
func wantOnly(t *testing.T, content string, pattern ...string) {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(pattern...))
	if len(found) != 1 {
		t.Fatalf("want one file at %v, got %v", pattern, found)
	}
	if got, err := os.ReadFile(found[0]); string(got) != content {
		t.Errorf("%s: want %q, got %q and %v", found[0], content, got, err)
	}
}

func TestARefusedRunMovesEarlierResultsAway(t *testing.T) {
	repo := harness.Relay(t)
	harness.Must(t, os.WriteFile(filepath.Join(repo.Dir, "shakedown.yaml"), []byte("version: 1\ntitle: relay\n"), 0o600))
	repo.Commit("Break the contract")
	for _, args := range [][]string{
		{"run", repo.Dir}, {"run", repo.Dir, "--quiet-period", "1s"}, {"run", repo.Dir, "--provider", "kind"}, {"rehearse", repo.Dir}, {"improve", repo.Dir},
	} {
		state, out := t.TempDir(), dirWith(t, store.EvidenceFile, "junit.xml", "notes.txt")
		t.Setenv(home.Variable, state)
		var output strings.Builder
		if code := run(t.Context(), append(args, "--out", out), nil, &output, &output); code != exitUsage || !strings.Contains(output.String(), state) {
			t.Errorf("%v: want exit 2 and the files' new place, got %d and %q", args, code, &output)
		}
		wantOnly(t, "old", out, "*")
		wantOnly(t, "old", state, "replaced", "*", store.EvidenceFile)
		wantOnly(t, "old", state, "replaced", "*", "junit.xml")
	}
}

func TestEarlierEvidenceIsRenamedWhereTheHomeCannotTakeIt(t *testing.T) {
	out := dirWith(t, store.EvidenceFile)
	t.Setenv(home.Variable, filepath.Join(dirWith(t, "file"), "file"))
	if code := run(t.Context(), []string{"run", "--out", out}, nil, io.Discard, io.Discard); code != exitUsage {
		t.Errorf("want exit 2, got %d", code)
	}
	wantOnly(t, "old", out, "*")
	wantOnly(t, "old", out, store.EvidenceFile+".*")
}

func TestARunsOwnDirectoryKeepsItsEvidence(t *testing.T) {
	t.Setenv(home.Variable, t.TempDir())
	out := dirWith(t, store.EvidenceFile)
	harness.Must(t, disk.Save(filepath.Join(out, "claim.json"), store.Claim{Run: "relay-1"}))
	var output strings.Builder
	if code := run(t.Context(), []string{"status", "relay-1", "--out", out}, nil, &output, &output); code != exitUsage || !strings.Contains(output.String(), "a run's own directory") {
		t.Errorf("got %d and %q", code, &output)
	}
	wantOnly(t, "old", out, store.EvidenceFile)
}

func TestReportKeepsWhatItReplacesAndLeavesTheSameAlone(t *testing.T) {
	state, out := t.TempDir(), dirWith(t, store.EvidenceFile, "runbook-slow.md")
	t.Setenv(home.Variable, state)
	before, _ := os.Stat(filepath.Join(out, store.EvidenceFile))
	cmd := &cobra.Command{}
	cmd.SetErr(io.Discard)
	harness.Must(t, replaceFiles(cmd, out, []report.File{{Name: "runbook-slow.md", Content: []byte("new")}, {Name: store.EvidenceFile, Content: []byte("old")}}))
	wantOnly(t, "new", out, "runbook-slow.md")
	wantOnly(t, "old", state, "replaced", "*", "*")
	if after, _ := os.Stat(filepath.Join(out, store.EvidenceFile)); !os.SameFile(before, after) {
		t.Error("the evidence was written again")
	}
}

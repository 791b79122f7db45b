package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/test/harness"
)

func TestBadInputExitsTwoAndStartsNothing(t *testing.T) {
	state := t.TempDir()
	t.Setenv(home.Variable, state)
	repo := harness.Relay(t)
	repo.Commit("Add relay")
	for want, args := range map[string][]string{
		"neither a directory nor a git URL": {"run", filepath.Join(state, "missing")},
		"is not in a git repository":        {"run", t.TempDir()},
		"holds credentials":                 {"run", "https://ada:secret@127.0.0.1:1/app.git"},
		`no commit "v9"`:                    {"run", repo.Dir, "--commit", "v9"},
		`no scenario "basline"`:             {"run", repo.Dir, "--scenario", "basline"},
		"write auto, k3d or native":         {"run", repo.Dir, "--provider", "kind"},
		"--parallel must be at least 1":     {"run", repo.Dir, "--parallel", "0"},
		"fixtures/baseline.json is missing": {"rehearse", repo.Dir},
		"at least 7 hexadecimal digits":     {"verify", "evidence", "--key", "key", "--commit", ""},
		"this machine has no such run":      {"logs", "../keys"},
	} {
		var output strings.Builder
		if code := run(t.Context(), args, nil, &output, &output); code != exitUsage || !strings.Contains(output.String(), want) {
			t.Errorf("%v: want exit 2 and %q, got %d and %q", args, want, code, &output)
		}
	}
	if _, err := os.Stat(filepath.Join(state, "temporal")); err == nil {
		t.Error("Temporal was started")
	}
}

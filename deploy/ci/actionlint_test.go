//go:build real

package ci

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"
)

func TestActionlintAcceptsTheWorkflow(t *testing.T) {
	actionlint, err := programs.Path(t.Context(), "actionlint", t.Output())
	if err != nil {
		t.Fatal(err)
	}
	workflow, err := os.ReadFile("github-actions.yml")
	if err != nil {
		t.Fatal(err)
	}
	lint := func(text string) ([]byte, error) {
		command := exec.CommandContext(t.Context(), actionlint, "-no-color", "-")
		command.Stdin = strings.NewReader(text)
		return command.CombinedOutput()
	}
	if output, err := lint(string(workflow)); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	output, err := lint(strings.ReplaceAll(string(workflow), "runner.temp", "runner.tmep"))
	if err == nil || !strings.Contains(string(output), "tmep") {
		t.Errorf("actionlint missed a misspelt property: %v\n%s", err, output)
	}
}

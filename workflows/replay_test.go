package workflows_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/workflows"
)

// A history's file is named after its workflow, then a dot.
const histories = "testdata/histories"

func registerWorkflows(registry interface{ RegisterWorkflow(any) }) {
	for _, w := range []any{workflows.Qualify, workflows.Experiment, workflows.Announce, workflows.FetchEvidence, workflows.Push, workflows.Improve} {
		registry.RegisterWorkflow(w)
	}
}

func replayer(t *testing.T) worker.WorkflowReplayer {
	r, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestStoredHistoriesReplay(t *testing.T) {
	r := replayer(t)
	registerWorkflows(r)
	files, _ := filepath.Glob(filepath.Join(histories, "*.json"))
	for _, file := range files {
		if err := r.ReplayWorkflowHistoryFromJSONFile(quiet, file); err != nil {
			t.Errorf("%s: %v\na run in progress could not resume on this code; see docs/contributing.md", file, err)
		}
	}
}

func TestReplayNoticesAChangedWorkflow(t *testing.T) {
	r := replayer(t)
	r.RegisterWorkflowWithOptions(func(ctx workflow.Context, request api.Request) (api.Result, error) {
		request.Rehearse = true
		return workflows.Qualify(ctx, request)
	}, workflow.RegisterOptions{Name: "Qualify"})
	if err := r.ReplayWorkflowHistoryFromJSONFile(quiet, filepath.Join(histories, "Qualify.passed.json")); err == nil || !strings.Contains(err.Error(), "TMPRL1100") {
		t.Errorf("want a workflow that skips its stages to be nondeterministic, got %v", err)
	}
}

func TestEveryWorkflowHasAHistory(t *testing.T) {
	sources, _ := filepath.Glob("*.go")
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^func ([A-Z]\w*)\(ctx workflow\.Context`).FindAllStringSubmatch(string(text), -1) {
			if stored, _ := filepath.Glob(filepath.Join(histories, match[1]+".*.json")); len(stored) == 0 {
				t.Errorf("%s has no history; add it to record_test.go, and run make histories", match[1])
			}
		}
	}
}

//go:build bench && linux

package bench

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/test/harness"
)

// A run is one `shakedown run` that passed.
type run struct {
	evidence.Run
	launched time.Time
	// took ends with the command, and cleared with the teardown.
	took, cleared time.Duration
}

// qualify has no deadline, unlike the harness's own: a thousand trials take many minutes. It returns once the teardown
// is through, so that the next measurement has the machine to itself.
func qualify(t *testing.T, i *harness.Installation, repo *harness.Repo, args ...string) run {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := i.Command(slices.Concat([]string{"run", repo.Dir, "--draft", "--json", "--provider", "native"}, args)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	r := run{launched: time.Now()}
	if err := cmd.Run(); err != nil {
		t.Fatalf("only a run that passes is measured: %v\n%s", err, &stderr)
	}
	r.took = time.Since(r.launched)
	var summary api.Summary
	harness.Must(t, json.Unmarshal(stdout.Bytes(), &summary))
	if summary.TearingDown {
		summary = i.Run(t, "status", summary.Run, "--wait", "--json").Exits(0).Summary()
	}
	if r.cleared = time.Since(r.launched); len(summary.Unsigned) > 0 {
		t.Fatalf("only a run that leaves nothing is measured: %v", summary.Unsigned)
	}
	r.Run = harness.ReadEvidence(t, summary.Out)
	return r
}

func (r run) stage(name evidence.StageName) evidence.Stage {
	return r.Stages[slices.IndexFunc(r.Stages, func(s evidence.Stage) bool { return s.Name == name })]
}

func (r run) seconds(name evidence.StageName) float64 {
	stage := r.stage(name)
	return stage.Ended.Sub(stage.Started).Seconds()
}

// warm is an installation after `up`, and the path of its cluster's kubeconfig.
func warm(t *testing.T) (*harness.Installation, string) {
	i := harness.New(t)
	return i, i.Run(t, "up", "--provider", "native").Exits(0).Await(`Kubeconfig: +(.+)`)[1]
}

//go:build real

package acceptance

import (
	"slices"
	"testing"

	"github.com/shakedown/shakedown/test/harness"
)

func TestTallyQualifies(t *testing.T) {
	shared.join(t)
	i := harness.New(t, harness.ForTally(t)...)
	repo := harness.Copy(t, "examples/tally").Review(i)
	summary := i.Qualify(t, repo).Exits(0).Summary()
	i.Verify(t, summary.Out, "--commit", repo.Git("rev-parse", "HEAD")).Exits(0)

	// The controls show that the bounds can fail.
	caught := map[string]string{"redis-slow": "p95_ms", "redis-crashed": "counted"}
	for _, s := range summary.Scenarios {
		if s.Control != nil && slices.Contains(s.Control.Violated, caught[s.Name]) {
			delete(caught, s.Name)
		}
	}
	if len(caught) > 0 {
		t.Errorf("no control was seen to violate %v", caught)
	}
}

func TestAProbesMissingProgramIsNamedAsTheCause(t *testing.T) {
	shared.join(t)
	repo := harness.Relay(t, "baseline").
		Edit("shakedown.yaml", "    start:\n", "    setup: [{exec: {target: deployment/worker, command: [redis-cli]}}]\n    start:\n")
	harness.Warm(t).Qualify(t, repo, "--draft").Exits(3).Says("its program is not in the image")
}

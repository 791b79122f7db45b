//go:build k3d

package k3d

import (
	"os"
	"slices"
	"testing"

	"github.com/shakedown/shakedown/test/standin"

	"github.com/shakedown/shakedown/internal/cluster/k3d/k3dtest"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/test/harness"
)

func TestMain(m *testing.M) { os.Exit(k3dtest.Run(func() int { return harness.Run(m.Run) })) }

func onDocker(t *testing.T, env ...string) *harness.Installation {
	supplied, err := standin.Dir()
	harness.Must(t, err)
	k3dtest.Supply(t, supplied)
	return harness.New(t, slices.Concat(k3dtest.Env(t), env)...)
}

func TestExampleQualifiesAndLeavesNothing(t *testing.T) {
	i := onDocker(t)
	before := k3dtest.Inventory(t)
	repo := harness.Courier(t, "baseline", "worker-deleted", "broker-slow").Review(i)

	p := i.Qualify(t, repo, "--provider", "k3d").Exits(0)
	i.Verify(t, p.Summary().Out, "--commit", repo.Git("rev-parse", "HEAD")).Exits(0)
	if run := p.Evidence(); run.Cluster.Provider != provision.K3d || run.Cluster.IsolatesNamespaces == nil || !*run.Cluster.IsolatesNamespaces || len(run.Scenarios) != 3 {
		t.Errorf("want 3 scenarios on k3d with its fence proved, got %d on %+v", len(run.Scenarios), run.Cluster)
	}
	if after := k3dtest.Inventory(t); !slices.Equal(before, after) {
		t.Errorf("the engine held %q, and now holds %q", before, after)
	}
}

//go:build real

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/enclosure"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

// warmEnclosure starts an installation's native cluster.
func warmEnclosure(t *testing.T, i *harness.Installation) enclosure.Enclosure {
	i.Run(t, "up", "--provider", "native").Exits(0)
	dirs, err := filepath.Glob(i.Path("clusters", "native", "*"))
	if err != nil || len(dirs) != 1 {
		t.Fatalf("clusters: %v, %v", dirs, err)
	}
	return enclosure.Enclosure{Dir: dirs[0]}
}

func TestANodeThatStartsNoPodSaysWhy(t *testing.T) {
	i := harness.New(t)
	plugin, err := warmEnclosure(t, i).Path("/run/node/bin/ptp")
	harness.Must(t, err)
	harness.Must(t, os.Rename(plugin, plugin+".away"))
	repo := harness.Relay(t, "baseline")
	repo.Commit("Add the relay")

	p := i.Qualify(t, repo, "--draft")
	p.Await(`inconclusive`)
	// Without the plugin, the node could not remove the pods either.
	harness.Must(t, os.Rename(plugin+".away", plugin))
	p.Exits(3).Finds(verdict.ClusterUnhealthy).Says("the node cannot start a pod", "its network plugin failed")
	if strings.Contains(p.Text(), "not ready after") {
		t.Error("the run waited for the deployment's timeout")
	}
	i.Run(t, "logs", p.Summary().Run).Exits(0).Says(`failed to find plugin "ptp"`)
}

func TestRemovingTheHomeEndsAllThatItRan(t *testing.T) {
	i := harness.New(t)
	e := warmEnclosure(t, i)
	cgroups, err := e.Cgroups()
	harness.Must(t, err)
	cluster, err := e.PID()
	harness.Must(t, err)
	stack := i.Stack(t)

	harness.Eventually(t, "the home's removal", func() error { return os.RemoveAll(i.Dir) })
	harness.Eventually(t, "everything to end", func() error {
		// The stack leads a process group, which holds Temporal.
		for _, pid := range []int{cluster, -stack.PID} {
			if syscall.Kill(pid, 0) == nil {
				return fmt.Errorf("process %d runs", pid)
			}
		}
		for _, path := range cgroups {
			if _, err := os.Stat(path); err == nil {
				return fmt.Errorf("%s is left", path)
			}
		}
		return nil
	})
}

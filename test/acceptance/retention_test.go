//go:build real

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/test/harness"
)

// The installation is its own, since it loses its older runs.
func TestAWarmInstallationClearsUpBehindItsRuns(t *testing.T) {
	own.join(t)
	i := harness.New(t)
	harness.Must(t, os.WriteFile(i.SettingsPath(), []byte("retention: {runs: 1}\n"), 0o600))
	kubeconfig := i.Run(t, "up", "--provider", "native").Exits(0).Await(`Kubeconfig: +(.+)`)[1]
	repo := harness.Relay(t, "baseline").WithoutCommands()
	run := func(edit int) api.Summary {
		repo.Write("edit.go", fmt.Sprintf("package main\n\nfunc init() { println(%d) }\n", edit))
		return i.Qualify(t, repo, "--draft", "--quiet-period", "0s").Exits(0).Summary()
	}
	first := run(1)
	require.True(t, first.TearingDown)
	content := filepath.Join(filepath.Dir(kubeconfig), "content")
	withOneImage := disk.Size(content)

	second := run(2)
	ended := i.Run(t, "status", second.Run, "--wait", "--json").Exits(0).Summary()
	require.False(t, ended.TearingDown)
	require.Empty(t, ended.Unsigned)
	require.NoFileExists(t, i.Path("unfinished", second.Run))
	for _, m := range clustertest.Mutations(t, cluster.Cluster{Kubeconfig: kubeconfig}) {
		require.NotEqual(t, api.NamespaceName(second.Run, "stage.e2e"), m.ObjectRef.Namespace, "with no e2e tests, one deployment will do")
	}

	harness.Eventually(t, "the first run's logs and image to go", func() error {
		logs := i.Run(t, "logs", first.Run).Text()
		if size := disk.Size(content); size > withOneImage+1<<20 || !strings.Contains(logs, "has been pruned") {
			return fmt.Errorf("the node's images have grown from %d to %d bytes, and the logs say %q", withOneImage, size, logs)
		}
		return nil
	})
	i.Run(t, "logs", second.Run).Exits(0)
	i.Run(t, "prune", "--runs", "0").Exits(0).Says("Pruned 1 run,")
	i.Run(t, "status", first.Run, "--out", t.TempDir()).Exits(0).Says("passed")
	// What was evicted comes back.
	run(1)
	i.Run(t, "down").Exits(0)
}

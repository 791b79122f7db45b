//go:build bench && linux

package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/test/harness"
)

// byHand is how long the cluster's programs took to start from a shell, on two cores. It is not measured again.
const byHand = 4200 * time.Millisecond

func clusterStart(t *testing.T) func(*testing.T) round {
	start := func(t *testing.T) round {
		provider, began := native.New(t.TempDir(), os.Stderr), time.Now()
		_, err := provider.Create(t.Context(), "bench")
		took := time.Since(began).Seconds()
		harness.Must(t, err)
		harness.Must(t, provider.Delete(t.Context(), "bench"))
		return round{"cluster_s": took, "ratio to the stated 4.2 s": took / byHand.Seconds()}
	}
	start(t) // fetches the programs
	return start
}

// wholeSuite runs each version's own courier, with the scenarios that the release had.
func wholeSuite(t *testing.T) func(*testing.T) round {
	i := harness.New(t)
	release, _ := harness.New(t).Release(t)
	old := harness.CopyReleased(t, "examples/courier", either(*small, []string{"baseline"}, nil)...)
	files, err := os.ReadDir(filepath.Join(old.Dir, "scenarios"))
	harness.Must(t, err)
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	repo := harness.Courier(t, names...)
	// These warm the build caches.
	qualify(t, i, repo, "--scenario", "baseline", "--quiet-period", "0s")
	qualify(t, release, old, "--scenario", "baseline")
	return func(t *testing.T) round {
		before := busySeconds(t)
		ours := qualify(t, i, repo, "--quiet-period", "0s")
		between := busySeconds(t)
		released := qualify(t, release, old)
		used, usedBefore := between-before, busySeconds(t)-between
		return round{
			"suite_s": ours.took.Seconds(), "chaos stage, s": ours.seconds(evidence.Chaos), "the release, s": released.took.Seconds(),
			"suite_cpu_ratio": used / usedBefore, "processor, s": used, "the release's processor, s": usedBefore,
		}
	}
}

//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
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

func wholeSuite(t *testing.T) func(*testing.T) round {
	repo := harness.Courier(t)
	if *small {
		repo = harness.Relay(t, "baseline", "store-slow")
	}
	// The upgrade needs a commit before the newest.
	repo.Commit("Add the application")
	repo.Commit("Change nothing")
	i := harness.New(t)
	qualify(t, i, repo, "--scenario", "baseline") // warms the build caches
	return func(t *testing.T) round {
		together := qualify(t, i, repo)
		r := round{"suite_s": together.took.Seconds(), "chaos stage, s": together.seconds(evidence.Chaos)}
		if wanted("suite_ratio") {
			serial := qualify(t, i, repo, "--parallel", "1").seconds(evidence.Chaos)
			r["suite_ratio"], r["chaos stage, --parallel 1, s"] = together.seconds(evidence.Chaos)/serial, serial
		}
		return r
	}
}

func tenfold(*testing.T) func(*testing.T) round {
	few, many := either(*small, 2, 14), either(*small, 4, 140)
	return func(t *testing.T) round {
		r := round{}
		var each []float64
		for _, count := range []int{few, many} {
			passed := t.Run(fmt.Sprint(count), func(t *testing.T) {
				// A worker of its own, so that the peak is this run's.
				i, _ := warm(t)
				each = append(each, qualify(t, i, repeated(t, few, count)).seconds(evidence.Chaos)/float64(count))
				r[fmt.Sprintf("s a scenario, of %d", count)] = each[len(each)-1]
				r[either(count == many, "worker_rss_mib", fmt.Sprintf("worker MiB, with %d", count))] = peakMiB(t, i.Stack(t).PID)
			})
			if !passed {
				t.FailNow()
			}
		}
		r["scale_ratio"] = each[1] / each[0]
		return r
	}
}

// repeated fills a block with relay's scenarios in turn, and repeats the block, so every size has the same mix.
func repeated(t *testing.T, block, count int) *harness.Repo {
	names := []string{"baseline", "worker-deleted", "store-slow", "store-down"}
	repo := harness.Relay(t, "none")
	for n := range count {
		name := names[n%block%len(names)]
		text, err := os.ReadFile(filepath.Join(harness.Root(), "test", "testdata", "relay", "scenarios", name+".yaml"))
		harness.Must(t, err)
		numbered := fmt.Sprintf("s%03d-%s", n, name)
		repo.Write("scenarios/"+numbered+".yaml", strings.Replace(string(text), "name: "+name, "name: "+numbered, 1))
	}
	return repo
}

func peakMiB(t *testing.T, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	harness.Must(t, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	harness.Must(t, err)
	return kib / 1024
}

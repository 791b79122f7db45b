//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/test/harness"
)

func manyTrials(*testing.T) func(*testing.T) round {
	many := either(*small, 40, *trials)
	few := many / 10
	return func(t *testing.T) round {
		r := round{}
		// Each size has an installation of its own, which is gone before the next begins.
		measure := func(name string, do func(*testing.T)) {
			if !t.Run(name, do) {
				t.FailNow()
			}
		}
		var each []float64
		for _, count := range []int{few, many} {
			measure(fmt.Sprint(count), func(t *testing.T) {
				i, _ := warm(t)
				// The release holds no fault for a minimum time.
				repo := repeated(t, harness.Relay(t).Edit("scenarios/store-down.yaml", "for: 1s", "for: 0s"), count)
				each = append(each, secondsEach(qualify(t, i, repo, "--quiet-period", "0s"), count))
				r[fmt.Sprintf("s a trial, of %d", count)] = each[len(each)-1]
				r["worker_rss_mib"], r["rig_rss_mib"] = peakMiB(t, i.Stack(t).PID), peakMiB(t, i.Rig())
			})
		}
		r["scale_ratio"], r["trials a minute"] = each[1]/each[0], 60/each[1]
		measure("release", func(t *testing.T) {
			release, _ := harness.New(t).Release(t)
			release.Run(t, "up", "--provider", "native").Exits(0)
			count := max(few, min(many, 60))
			rate := 60 / secondsEach(qualify(t, release, repeated(t, harness.CopyReleased(t, "test/testdata/relay").WithoutCommands(), count)), count)
			r["trial_ratio"], r["the release's scenarios a minute"] = r["trials a minute"]/rate, rate
		})
		return r
	}
}

// secondsEach counts from the start of the chaos stage until the last namespace is gone.
func secondsEach(r run, count int) float64 {
	return r.launched.Add(r.cleared).Sub(r.stage(evidence.Chaos).Started).Seconds() / float64(count)
}

// repeated replaces relay's scenarios with numbered copies of them, in turn.
func repeated(t *testing.T, repo *harness.Repo, count int) *harness.Repo {
	names := []string{"baseline", "worker-deleted", "store-slow", "store-down"}
	for first, name := range names {
		path := filepath.Join(repo.Dir, "scenarios", name+".yaml")
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		harness.Must(t, os.Remove(path))
		for n := first; n < count; n += len(names) {
			numbered := fmt.Sprintf("s%04d-%s", n, name)
			repo.Write("scenarios/"+numbered+".yaml", strings.Replace(string(text), "name: "+name, "name: "+numbered, 1))
		}
	}
	return repo
}

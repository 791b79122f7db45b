//go:build bench && linux

package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/test/harness"
)

// growth gives each run a new image, and compares the last quarter of the runs with the one before it. Memory and disk rise and
// fall with the collectors' cycles, so each quarter counts with its median.
func growth(*testing.T) func(*testing.T) round {
	runs := either(*small, 8, 200)
	return func(t *testing.T) round {
		cache, err := programs.CacheDir()
		harness.Must(t, err)
		idle := heldMiB(t)
		i, _ := warm(t)
		repo := harness.Relay(t, "baseline").WithoutCommands()
		mib := func(path string) float64 { return float64(disk.Size(path)) / (1 << 20) }
		seen, tools := map[string][]float64{}, mib(filepath.Join(cache, "sandbox"))
		for range runs {
			repo.Write("edit.go", fmt.Sprintf("package main\n\nfunc init() { println(%d) }\n", time.Now().UnixNano()))
			i.Run(t, "run", repo.Dir, "--draft", "--quiet-period", "0s").Exits(0)
			files := mib(i.Dir) + mib(filepath.Join(cache, "images"))
			signed, _ := filepath.Glob(i.Path("runs", "*", store.EvidenceFile))
			for _, path := range signed {
				files -= mib(path)
			}
			seen["memory"], seen["disk"] = append(seen["memory"], heldMiB(t)-idle), append(seen["disk"], files)
		}
		r := round{"compiler's cache, MiB a run": (mib(filepath.Join(cache, "sandbox")) - tools) / float64(runs)}
		for name, values := range seen {
			for quarter := range 4 {
				r[fmt.Sprintf("%s in quarter %d, MiB", name, quarter+1)] = medianOf(values[quarter*runs/4 : (quarter+1)*runs/4])
			}
			r[name+"_ratio"] = r[name+" in quarter 4, MiB"] / r[name+" in quarter 3, MiB"]
		}
		return r
	}
}

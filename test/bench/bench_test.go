//go:build bench && linux

// Package bench measures each figure beside its baseline. It fails where a run does not pass, and never
// for being slow. docs/performance.md has the methods.
package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/k3d/dockertest"

	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/test/harness"
)

var (
	chosen = flag.String("figures", "", "the keys to measure, with commas between them (default: all)")
	rounds = flag.Int("rounds", 3, "how many times each is measured")
	trials = flag.Int("trials", 1000, "the size of the large run of trials; the small one is a tenth of it")
	small  = flag.Bool("small", false, "use the smallest sizes, to check the benchmark itself")
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(dockertest.Run(func() int { return harness.Run(m.Run) }))
}

// A round holds one measurement of each figure, and of the parts behind it.
type round map[string]float64

// A method sets itself up once, and gives the function that takes a round.
type method struct {
	name    string
	targets map[string]float64
	prepare func(*testing.T) func(*testing.T) round
}

var methods = []method{
	{"cluster", map[string]float64{"cluster_s": 6}, clusterStart},
	{"experiment", map[string]float64{"experiment_ratio": 1.05, "command_ratio": 1.25}, oneExperiment},
	{"request", map[string]float64{"request_added_ms": 0.3}, oneRequest},
	{"loop", map[string]float64{"loop_overhead_s": 4}, editLoop},
	{"suite", map[string]float64{"suite_s": 150, "suite_cpu_ratio": 0.6}, wholeSuite},
	{"trials", map[string]float64{"trial_ratio": 2, "scale_ratio": 1.1, "worker_rss_mib": 200, "rig_rss_mib": 150}, manyTrials},
	{"growth", map[string]float64{"memory_ratio": 1.1, "disk_ratio": 1.1}, growth},
}

func wanted(key string) bool {
	return *chosen == "" || slices.Contains(strings.Split(*chosen, ","), key)
}

func TestBench(t *testing.T) {
	var keys []string
	for _, m := range methods {
		keys = append(keys, slices.Sorted(maps.Keys(m.targets))...)
	}
	if *rounds < 1 || *chosen != "" && slices.ContainsFunc(strings.Split(*chosen, ","), func(key string) bool { return !slices.Contains(keys, key) }) {
		t.Fatalf("ROUNDS must be at least 1, and FIGURES may name %s", strings.Join(keys, ","))
	}
	var table strings.Builder
	for _, m := range methods {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(m.targets)), wanted) {
			continue
		}
		t.Run(m.name, func(t *testing.T) {
			measure, all := m.prepare(t), map[string][]float64{}
			for n := range *rounds {
				passed := t.Run(fmt.Sprint(n+1), func(t *testing.T) {
					for key, value := range measure(t) {
						all[key] = append(all[key], value)
					}
				})
				if !passed {
					return
				}
			}
			table.WriteString(m.report(t, all))
		})
	}
	fmt.Printf("\n%-34s %9s  %-20s %s\n%s", "figure", "median", "range", "target", table.String())
}

// report stores the figures at once, so that a later method's failure does not lose them.
func (m method) report(t *testing.T, all map[string][]float64) string {
	var figures, parts string
	medians := round{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		values := slices.Sorted(slices.Values(all[key]))
		median := medianOf(values)
		row := fmt.Sprintf("%9.2f  %-20s", median, fmt.Sprintf("%.2f to %.2f", values[0], values[len(values)-1]))
		if target, isFigure := m.targets[key]; !isFigure {
			parts += fmt.Sprintf("  %-32s %s\n", key, row)
		} else if wanted(key) {
			medians[key] = median
			isRate := key == "trial_ratio"
			met := either(isRate, median >= target, median <= target)
			figures += fmt.Sprintf("%-34s %s at %s %g: %s\n", key, row, either(isRate, "least", "most"), target, either(met, "met", "MISSED"))
		}
	}
	harness.Must(t, merge(filepath.Join(harness.Root(), "out", either(*small, "bench-small.json", "bench.json")), medians))
	return figures + parts
}

func medianOf(values []float64) float64 {
	values = slices.Sorted(slices.Values(values))
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func merge(path string, medians round) error {
	stored := round{}
	if text, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		if err := cmp.Or(err, json.Unmarshal(text, &stored)); err != nil {
			return fmt.Errorf("read %s: %w; remove it", path, err)
		}
	}
	maps.Copy(stored, medians)
	text, err := json.MarshalIndent(stored, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, append(text, '\n'), 0o644))
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

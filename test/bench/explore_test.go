//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/test/harness"
)

var (
	defects = flag.String("defects", "", "the defects to measure, with commas between them (default: all)")
	parts   = flag.String("parts", "", "what to measure of each: guided, unguided or written (default: all)")
	seed    = flag.String("seed", "1", "the seed of both searches")
	// An unguided search that finds nothing would take the whole budget, for a figure that is only a lower bound either way.
	patience = flag.String("patience", "50", "the most trials of an unguided search")
)

func among(list, name string) bool {
	return list == "" || slices.Contains(strings.Split(list, ","), name)
}

// A hunt is what is known of one planted defect. A part that has not been measured is nil.
type hunt struct {
	Guided, Unguided *sighting
	// Reproduces is whether the search's scenario fails with the defect, and Mended whether it passes without.
	Reproduces, Mended bool
	// Written is the verdict of the example's own scenarios.
	Written string
}

// A sighting counts the trials that tried something new, up to the first that broke, and the seconds until that was
// confirmed. An unguided search is stopped at the first that broke.
type sighting struct {
	Found   bool
	Trials  int
	Seconds float64
}

func (s *sighting) String() string {
	switch {
	case s == nil:
		return ""
	case !s.Found:
		return fmt.Sprintf("not in %d", s.Trials)
	}
	return fmt.Sprintf("%d, %.0f s", s.Trials, s.Seconds)
}

// TestExplore keeps its figures in out/explore.json, so that they can be measured in parts.
func TestExplore(t *testing.T) {
	file := filepath.Join(harness.Root(), "out", "explore.json")
	hunts, _, err := disk.Load[map[string]hunt](file)
	harness.Must(t, err)
	if hunts == nil {
		hunts = map[string]hunt{}
	}
	patches, _ := filepath.Glob("testdata/defects/*/*.patch")
	for _, patch := range patches {
		example, name := filepath.Base(filepath.Dir(patch)), strings.TrimSuffix(filepath.Base(patch), ".patch")
		if !among(*defects, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			h := hunts[name]
			h.measure(t, example, filepath.Join(harness.Root(), "test", "bench", patch))
			hunts[name] = h
			harness.Must(t, disk.Save(file, hunts))
		})
	}
	fmt.Println("| defect | written scenarios | guided | unguided | its scenario fails | and passes unpatched |\n|---|---|---|---|---|---|")
	for _, name := range slices.Sorted(maps.Keys(hunts)) {
		h := hunts[name]
		fmt.Printf("| %s | %s | %s | %s | %t | %t |\n", name, h.Written, h.Guided, h.Unguided, h.Reproduces, h.Mended)
	}
}

func (h *hunt) measure(t *testing.T, example, patch string) {
	i, repo := harness.Warm(t), harness.Copy(t, "examples/"+example)
	if example == "tally" {
		i = harness.New(t, harness.ForTally(t)...)
		i.Run(t, "up", "--provider", "native").Exits(0)
	}
	// The examples' unit tests would stop some of the defects before any fault.
	repo.Edit("shakedown.yaml", "{name: unit, run: ", "{name: unit, run: exit 0; ").Commit("Add the example")
	repo.Git("commit", "--allow-empty", "--message", "Give an upgrade a commit to begin on")
	repo.Git("apply", patch)
	if among(*parts, "written") {
		h.Written = i.Qualify(t, repo, "--draft").Finish().Summary().Verdict.String()
	}
	if among(*parts, "unguided") {
		h.Unguided, _ = searchFor(t, i, repo, "--unguided", "--trials", *patience)
	}
	if !among(*parts, "guided") {
		return
	}
	var p *harness.Process
	if h.Guided, p = searchFor(t, i, repo); !h.Guided.Found {
		return
	}
	finding := p.Summary().Findings[0]
	text, err := os.ReadFile(finding.Scenario)
	harness.Must(t, err)
	t.Logf("%v\n%s", finding.Violated, text)
	replay := func() string {
		return i.Qualify(t, repo.Write("scenarios/found.yaml", string(text)), "--draft", "--scenario", finding.Name).Finish().Summary().Verdict.String()
	}
	h.Reproduces = replay() == "failed"
	repo.Git("apply", "--reverse", patch)
	h.Mended = replay() == "passed"
}

func searchFor(t *testing.T, i *harness.Installation, repo *harness.Repo, args ...string) (*sighting, *harness.Process) {
	began, stopsEarly := time.Now(), len(args) > 0
	p := i.Start(t, slices.Concat([]string{"explore", repo.Dir, "--draft", "--first", "--seed", *seed, "--json", "--provider", "native", "--out", t.TempDir()}, args)...)
	s := &sighting{}
	for tick := time.Tick(time.Second); !p.Over(); <-tick {
		if s.Seconds == 0 && (strings.Contains(p.Text(), "; found ") || stopsEarly && strings.Contains(p.Text(), "  broke ")) {
			if s.Seconds = time.Since(began).Seconds(); stopsEarly {
				harness.Must(t, p.Process.Signal(syscall.SIGINT))
			}
		}
	}
	if p.Summary().Verdict == verdict.Inconclusive && s.Seconds == 0 {
		t.Fatal("it could not search")
	}
	search := p.Evidence().Search
	s.Found, s.Trials = s.Seconds > 0, len(search.Trials)
	if s.Found {
		s.Trials = search.Findings[0].FirstTrial
	}
	for _, trial := range search.Trials {
		if trial.Purpose == evidence.Learn {
			s.Trials--
		}
	}
	return s, p
}

//go:build bench && linux

package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/test/harness"
)

func editLoop(t *testing.T) func(*testing.T) round {
	repo, file, pkg, image := harness.Courier(t), "internal/worker/edit.go", "worker", "courier"
	if *small {
		repo, file, pkg, image = harness.Relay(t), "edit.go", "main", "relay"
	}
	loaded, err := project.Load(t.Context(), repo.Dir)
	harness.Must(t, err)
	scripts := []string{"true", "go build -trimpath -buildvcs=false -ldflags='-s -w' -o " + filepath.Join(t.TempDir(), "binary") + " " + loaded.Project.Images[image].Go}
	for _, command := range loaded.Project.CI {
		scripts[0] += " && (" + command.Run + ")"
	}
	// Each edit is new, so no cache has seen it.
	edit := func() {
		repo.Write(file, fmt.Sprintf("package %s\n\nfunc init() { println(%d) }\n", pkg, time.Now().UnixNano()))
	}
	i, _ := warm(t)
	qualify(t, i, repo, "--scenario", "baseline")
	sideBySide(t, repo.Dir, scripts)

	return func(t *testing.T) round {
		edit()
		own := sideBySide(t, repo.Dir, scripts)
		edit()
		r := qualify(t, i, repo, "--scenario", "baseline", "--quiet-period", "0s")
		whole, operation := r.Ended.Sub(r.launched).Seconds(), operationTook(*r.Scenarios[0].Experiment)
		figures := round{
			"loop_overhead_s": whole - own - operation, "change to signed evidence, s": whole,
			"less CI and compile by hand, s": own, "less the operation, s": operation, "teardown afterwards, s": r.cleared.Seconds() - whole,
		}
		for _, name := range evidence.Judged() {
			figures["stage "+string(name)+", s"] = r.seconds(name)
		}
		return figures
	}
}

// sideBySide runs scripts at once, as a run does with CI and the build.
func sideBySide(t *testing.T, dir string, scripts []string) float64 {
	var group errgroup.Group
	began := time.Now()
	for _, script := range scripts {
		group.Go(func() error {
			cmd := exec.Command("sh", "-c", script)
			cmd.Dir = dir
			if output, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", script, err, output)
			}
			return nil
		})
	}
	harness.Must(t, group.Wait())
	return time.Since(began).Seconds()
}

// operationTook ends with the first of the converged observations. The others are the harness's.
func operationTook(e evidence.Record) float64 {
	begun, _ := e.Find(evidence.StepBegun, 1)
	_, converging := e.Find(evidence.Converging, 0)
	var converged evidence.Millis
	for _, o := range e.Observations {
		if o.Phase == converging {
			converged = o.From
		}
	}
	return (converged - begun.At).Std().Seconds()
}

//go:build cgroup2

package cgroup2

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/cluster/ctr"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/setup/doctor"
	"github.com/shakedown/shakedown/test/harness"
)

// project has the relay's manifests and a finished image, since compiling in the guest would take very long.
func project(t *testing.T) *harness.Repo {
	t.Setenv("CGO_ENABLED", "0")
	relay, program := filepath.Join(harness.Root(), "test", "testdata", "relay"), filepath.Join(t.TempDir(), "relay")
	execute(t, relay, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".")
	built, err := ctr.Scratch(v1.Config{Entrypoint: []string{"/relay"}, User: "65532:65532"}, program, "relay")
	harness.Must(t, err)
	repo := harness.Copy(t, "test/cgroup2/testdata/project")
	harness.Must(t, tarball.WriteToFile(filepath.Join(repo.Dir, "relay.tar"), name.MustParseReference("relay:built"), built))
	harness.Must(t, os.CopyFS(filepath.Join(repo.Dir, "deploy"), os.DirFS(filepath.Join(relay, "deploy"))))
	repo.Commit("Add the relay")
	return repo
}

// fillCache gets all that a run would fetch or build, and returns the value for SHAKEDOWN_CACHE.
func fillCache(t *testing.T) string {
	for _, program := range append(native.Programs(), "temporal", "bwrap") {
		fetch(t, program)
	}
	_, err := image.Rig(t.Context(), runtime.GOARCH)
	harness.Must(t, err)
	cache, err := programs.CacheDir()
	harness.Must(t, err)
	return filepath.Dir(cache)
}

func TestInAPrivilegedContainer(t *testing.T) {
	seen := boot(t, map[string]string{"PROGRAM": harness.Program(t), "PROJECT": project(t).Dir, "SHAKEDOWN_CACHE": fillCache(t)})
	lines := func(t *testing.T, file string) []string { return strings.Fields(string(read(t, seen, file))) }

	t.Run("doctor reads the inotify limit", func(t *testing.T) {
		var report doctor.Report
		harness.Must(t, json.Unmarshal(read(t, seen, "doctor.json"), &report))
		if !report.Ready || !slices.ContainsFunc(report.Checks, func(c doctor.Check) bool { return c.Name == "inotify" && strings.Contains(c.Detail, "of 128") }) {
			t.Errorf("got %+v", report)
		}
	})
	t.Run("the provider delegates the controllers", func(t *testing.T) {
		if before, made := lines(t, "delegated-before"), lines(t, "cgroups-before"); len(before) > 0 || len(made) != 1 {
			t.Errorf("the container began with %q delegated, and got the cgroups %q", before, made)
		}
	})
	t.Run("each fault is proved and survived", func(t *testing.T) {
		var summary api.Summary
		harness.Must(t, json.Unmarshal(read(t, seen, "summary.json"), &summary))
		var passed []string
		for _, scenario := range summary.Scenarios {
			if scenario.Verdict == verdict.Passed {
				passed = append(passed, scenario.Name)
			}
		}
		slices.Sort(passed)
		if summary.Verdict != verdict.Passed || !slices.Equal(passed, []string{"kill", "network", "oom", "pause"}) {
			t.Errorf("got %+v", summary)
		}
	})
	t.Run("removing the home removes the cgroups", func(t *testing.T) {
		if made, left := lines(t, "cgroups-before"), lines(t, "cgroups-after"); len(made) == 0 || len(left) > 0 {
			t.Errorf("of %q, %q are left", made, left)
		}
	})
}

package doctor

import (
	"context"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/run/provision"
)

func (r Request) programs(provider string) []Check {
	var checks []Check
	if _, err := exec.LookPath("git"); err != nil {
		checks = append(checks, problem("programs", "git is missing", "install git and put it on PATH"))
	}
	if _, err := exec.LookPath("go"); err != nil {
		checks = append(checks, warning("programs", "go is missing, and images made with `go:` need it", "if a project has one, install Go from https://go.dev/dl/"))
	}
	var needed []string
	if r.Temporal == nil {
		needed = append(needed, "temporal")
	}
	if provider == provision.Native {
		needed = append(needed, native.Programs()...)
	}
	missing, err := programs.Missing(needed...)
	if err != nil {
		return append(checks, problem("programs", err.Error(), "set SHAKEDOWN_CACHE to a directory that you can write"))
	}
	var later, named []string
	for _, p := range missing {
		// One package may hold several programs, and is reported only once.
		switch {
		case slices.Contains(named, p.Source):
		case p.Fetchable:
			later = append(later, p.Source)
		default:
			checks = append(checks, problem("programs", p.Name+" is missing", p.Remedy))
		}
		named = append(named, p.Source)
	}
	if len(later) > 0 {
		checks = append(checks, ok("programs", "the first run will fetch %s", strings.Join(later, ", ")))
	} else if len(checks) == 0 {
		checks = append(checks, ok("programs", "all that a run needs are here"))
	}
	return checks
}

func isolation(ctx context.Context, settings home.Sandbox) Check {
	const name, exposed = "sandbox", "a candidate's commands will see all that you can"
	wanted, severity := sandbox.Isolation(settings.Isolation), warning
	if _, err := sandbox.New(ctx, sandbox.Config{Isolation: sandbox.None, ReadOnly: settings.ReadOnly}); err != nil {
		return problem(name, err.Error(), "mend sandbox.read_only in the settings")
	}
	switch wanted {
	case "", sandbox.Auto:
	case sandbox.Bubblewrap:
		severity = problem
	case sandbox.None:
		return warning(name, "the settings turn isolation off, so "+exposed, "remove sandbox.isolation from the settings")
	default:
		return problem(name, "there is no isolation "+settings.Isolation, "write auto, bubblewrap or none for sandbox.isolation")
	}
	if runtime.GOOS != "linux" {
		return severity(name, "bubblewrap needs Linux, so "+exposed, "qualify only commits that you trust here, and the others on a Linux worker")
	}
	// Look for bwrap first, because Detect would download it.
	if _, err := exec.LookPath("bwrap"); err != nil {
		if status, _ := programs.Look("bwrap"); status.Path == "" && status.Fetchable {
			return ok(name, "the first run will fetch %s, and try it", status.Source)
		} else if status.Path == "" {
			return severity(name, "bubblewrap is missing, so "+exposed, status.Remedy)
		}
	}
	if _, err := sandbox.Detect(ctx, nil); err != nil {
		return severity(name, err.Error(), "allow bwrap to create user namespaces (on Ubuntu, by an AppArmor profile); until then "+exposed)
	}
	return ok(name, "bubblewrap works")
}

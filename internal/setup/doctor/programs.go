package doctor

import (
	"os/exec"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/cluster/native"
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

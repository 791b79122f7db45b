package doctor

import (
	"cmp"
	"context"
	"os/exec"
	"runtime"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/host/programs"
)

const (
	exposed       = "a commit's commands could read the signing key"
	sandboxRemedy = "start Docker, or let bwrap create user namespaces (on Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0); " +
		"if you trust every commit, write sandbox: {isolation: none} in the settings"
)

func isolation(ctx context.Context, settings home.Sandbox) Check {
	const name = "sandbox"
	if _, err := sandbox.New(ctx, sandbox.Config{Isolation: sandbox.None, ReadOnly: settings.ReadOnly}); err != nil {
		return problem(name, err.Error(), "mend sandbox.read_only in the settings")
	}
	wanted := sandbox.Isolation(settings.Wanted())
	if wanted == sandbox.None {
		return warning(name, "the settings turn isolation off, so "+exposed, "remove sandbox.isolation from the settings")
	}
	var lacks []string
	if wanted == sandbox.Auto || wanted == sandbox.Bubblewrap {
		detail, err := bubblewrap(ctx)
		if err == nil {
			return ok(name, "%s", detail)
		}
		lacks = append(lacks, err.Error())
	}
	if wanted == sandbox.Auto || wanted == sandbox.Docker {
		// Trying it would add an image to the engine.
		if host, err := k3d.Describe(ctx); err == nil && !host.Remote && !host.Rootless {
			return ok(name, "commands will run in Docker containers")
		}
		lacks = append(lacks, "no local, rootful Docker answers")
	}
	if wanted == sandbox.Auto {
		return warning(name, strings.Join(lacks, ", and ")+"; so "+exposed+", and no run that has any will qualify", sandboxRemedy)
	}
	return problem(name, cmp.Or(strings.Join(lacks, ""), "there is no isolation "+string(wanted)), sandboxRemedy)
}

func bubblewrap(ctx context.Context) (string, error) {
	// Look for bwrap first, because trying it would download it.
	if _, err := exec.LookPath("bwrap"); err != nil && runtime.GOOS == "linux" {
		if status, _ := programs.Look("bwrap"); status.Path == "" && status.Fetchable {
			return "the first run will fetch " + status.Source + " and try it, and then Docker", nil
		}
	}
	_, err := sandbox.New(ctx, sandbox.Config{Isolation: sandbox.Bubblewrap})
	return "bubblewrap works", err
}

package doctor

import (
	"context"
	"os"
	"runtime"

	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

const dockerRemedy = "install and start Docker, and check that `docker ps` works as this user; DOCKER_HOST names another engine"

// cluster chooses a provider as a run would. The requirements of the other provider are reported, but are never a problem.
func (r Request) cluster(ctx context.Context) (provider string, checks []Check) {
	// store.Open would write the installation's ID, and doctor must write nothing.
	installation := &store.Store{Home: r.Home}
	provider, why, err := provision.New(installation, nil).Choose(ctx, r.Provider)
	choice, severity := ok("provider", "%s, because %s", provider, why), problem
	if err != nil {
		if r.Temporal != nil && r.Provider == provision.Auto {
			severity = warning
		}
		choice = severity("provider", "no cluster can be made here", "mend what follows; a machine that only starts runs on a shared Temporal needs no cluster")
	}
	checks = []Check{choice}
	for _, need := range []struct {
		name, provider, has, remedy string
		err                         error
	}{
		{"docker", provision.K3d, "an engine answers", dockerRemedy, k3d.Available(ctx)},
		{"root", provision.Native, "Linux with root and writable cgroups", rootRemedy(), native.Available()},
	} {
		switch {
		case need.err == nil:
			checks = append(checks, ok(need.name, "%s", need.has))
		case provider == "" || provider == need.provider:
			checks = append(checks, severity(need.name, need.err.Error(), need.remedy))
		default:
			checks = append(checks, ok(need.name, "not needed: %v", need.err))
		}
	}
	if _, _, unreadable := installation.Warm(); unreadable != nil {
		checks[0] = problem("provider", unreadable.Error(), "upgrade shakedown, or remove that file")
	}
	if err != nil {
		provider = ""
	}
	return provider, checks
}

func rootRemedy() string {
	switch {
	case runtime.GOOS != "linux":
		return "use Docker and the k3d provider on this system"
	case os.Geteuid() != 0:
		return "run shakedown with sudo, or use Docker and the k3d provider"
	}
	return "start this container with --privileged, or use Docker and the k3d provider"
}

package doctor

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

const (
	gibibyte = 1 << 30
	// A cluster and its images take about a gibibyte, and the fetched programs two more.
	minFree, ampleFree = 1 * gibibyte, 5 * gibibyte
)

func (r Request) temporal(ctx context.Context) Check {
	if r.Temporal == nil {
		return ok("temporal", "none is configured, so commands start a local one")
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	name, err := r.Temporal(ctx)
	if err != nil {
		return problem("temporal", err.Error(), "check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS_*; with no address, a local one is used")
	}
	return ok("temporal", "%s answers", name)
}

// ports checks only that a loopback port can be opened, since a run uses no fixed port.
func ports() Check {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return problem("ports", err.Error(), "bring the loopback interface up, and allow this user to listen on it")
	}
	_ = listener.Close()
	return ok("ports", "a run takes free ones on 127.0.0.1")
}

func (r Request) disks() []Check {
	checks := []Check{disk(r.Home.Dir, home.Variable)}
	// If there is no cache directory, the check of the programs has already reported it.
	if cache, err := programs.CacheDir(); err == nil {
		checks = append(checks, disk(cache, "SHAKEDOWN_CACHE"))
	}
	return checks
}

// nearestExisting returns a directory, or the ancestor in which it will be made on first use.
func nearestExisting(dir string) string {
	if _, err := os.Stat(dir); err == nil || dir == filepath.Dir(dir) {
		return dir
	}
	return nearestExisting(filepath.Dir(dir))
}

func disk(dir, variable string) Check {
	existing := nearestExisting(dir)
	info, err := os.Stat(existing)
	var fs unix.Statfs_t
	if err != nil || !info.IsDir() || unix.Access(existing, unix.W_OK) != nil || unix.Statfs(existing, &fs) != nil {
		return problem("disk", dir+" cannot be written", "set "+variable+" to a directory that you can write")
	}
	return freeSpace(dir, variable, fs.Bavail*uint64(fs.Bsize))
}

func freeSpace(dir, variable string, free uint64) Check {
	detail := fmt.Sprintf("%.1f GiB free for %s", float64(free)/gibibyte, dir)
	remedy := fmt.Sprintf("free %d GiB, or set %s to a directory on another disk", ampleFree/gibibyte, variable)
	switch {
	case free < minFree:
		return problem("disk", detail, remedy)
	case free < ampleFree:
		return warning("disk", detail, remedy)
	}
	return ok("disk", "%s", detail)
}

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
		case need.err == nil && need.provider == provider && provider == provision.K3d:
			checks = append(checks, engine(ctx))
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

func engine(ctx context.Context) Check {
	const name = "docker"
	host, err := k3d.Describe(ctx)
	if err != nil {
		return problem(name, err.Error(), dockerRemedy)
	}
	if obstacle, found := verdict.AsFinding(host.Obstacle("")); found {
		cause, remedy, _ := strings.Cut(obstacle.Detail, "; ")
		return problem(name, cause, remedy)
	}
	if host.Rootless || host.Podman {
		return warning(name, "the engine is "+host.String()+", where the rig may lack the rights that it needs", "if a run says that the rig cannot start, use a rootful Docker")
	}
	return ok(name, "%s answers", host)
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

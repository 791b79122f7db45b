package k3d

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/system"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Host is what kind of engine answers.
type Host struct {
	// Arch is named as in GOARCH.
	Arch                     string
	Podman, Rootless, Remote bool
	// HasCPUSet is false where systemd has not delegated that controller.
	HasCPUSet bool
}

// Describe asks the engine what it is.
func Describe(ctx context.Context) (Host, error) {
	api, err := dial()
	if err != nil {
		return Host{}, err
	}
	defer func() { _ = api.Close() }()
	return engine{APIClient: api}.describe(ctx)
}

// Arch implements cluster.Provider.
func (*Provider) Arch(ctx context.Context) (string, error) {
	host, err := Describe(ctx)
	return host.Arch, err
}

func (e engine) describe(ctx context.Context) (Host, error) {
	info, infoErr := e.Info(ctx)
	version, err := e.ServerVersion(ctx)
	if err := cmp.Or(infoErr, err); err != nil {
		return Host{}, fmt.Errorf("ask Docker what it is: %w", err)
	}
	return hostOf(e.DaemonHost(), info, version), nil
}

func hostOf(address string, info system.Info, version types.Version) Host {
	at, _ := url.Parse(address) // the client has parsed it
	ip, _ := netip.ParseAddr(at.Hostname())
	return Host{
		Arch: version.Arch, HasCPUSet: info.CPUSet,
		Podman:   slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return strings.Contains(c.Name, "Podman") }),
		Rootless: slices.Contains(info.SecurityOptions, "name=rootless"),
		Remote:   at.Scheme != "unix" && at.Hostname() != "localhost" && !ip.IsLoopback(),
	}
}

func (h Host) String() string {
	name := map[bool]string{false: "Docker", true: "Podman"}[h.Podman]
	if h.Rootless {
		name = "rootless " + name
	}
	if h.Remote {
		name = "a remote " + name
	}
	return name + " on " + h.Arch
}

// Obstacle says why a cluster would not work there, and what to do. The API's address may be empty.
func (h Host) Obstacle(apiAddress string) error {
	switch ip, _ := netip.ParseAddr(cmp.Or(apiAddress, os.Getenv(APIAddressVariable), loopback)); {
	case h.Remote && ip.IsLoopback():
		return verdict.Found(verdict.ClusterUnhealthy, "the engine is on another machine, whose loopback is out of reach; set %s to that machine's address, or use a local engine", APIAddressVariable)
	// Podman does not report the controller.
	case h.Rootless && !h.Podman && !h.HasCPUSet:
		return verdict.Found(verdict.ClusterUnhealthy, "the engine is rootless, and lacks the cpuset controller; give user@.service `Delegate=cpu cpuset io memory pids`, or use a rootful engine")
	}
	return nil
}

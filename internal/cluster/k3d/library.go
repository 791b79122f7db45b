package k3d

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"

	"github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/config"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	"github.com/k3d-io/k3d/v5/pkg/logger"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	"github.com/k3d-io/k3d/v5/pkg/types"
	"k8s.io/client-go/tools/clientcmd/api"
)

// library serialises calls to k3d, which keeps unguarded global state.
var library sync.Mutex

// silence keeps the library's log, which can hold the cluster's token, off the terminal.
var silence = sync.OnceFunc(func() { logger.Log().SetOutput(io.Discard) })

// CoreDNS, local volumes and NetworkPolicies stay on.
var k3sArguments = []string{
	"--disable=traefik", "--disable=servicelb", "--disable=metrics-server", "--disable-helm-controller", "--pause-image=" + PauseImage,
	// The node's /24 has room for no more.
	"--kubelet-arg=max-pods=250",
	// An image that was collected could not be pulled again, and an eviction would be a fault nobody asked for.
	"--kubelet-arg=image-gc-high-threshold=100",
	"--kubelet-arg=eviction-hard=imagefs.available<1%,nodefs.available<1%",
	"--kubelet-arg=eviction-minimum-reclaim=imagefs.available=1%,nodefs.available=1%",
}

// runCluster starts a cluster on the network and volume that reserve created, and returns its kubeconfig.
func runCluster(ctx context.Context, name string, options Options, rootless bool) (*api.Config, error) {
	simple, err := describe(name, options)
	if err != nil {
		return nil, err
	}
	if rootless {
		simple.Options.K3sOptions.ExtraArgs = append(simple.Options.K3sOptions.ExtraArgs,
			v1alpha5.K3sArgWithNodeFilters{Arg: "--kubelet-arg=feature-gates=KubeletInUserNamespace=true", NodeFilters: []string{"server:0"}})
	}
	library.Lock()
	defer library.Unlock()
	// The library has no other way to name this image, and would take the tag latest.
	if err := os.Setenv(ToolsImageVariable, options.ToolsImage); err != nil {
		return nil, err
	}
	full, err := config.TransformSimpleToClusterConfig(ctx, runtimes.Docker, simple, "")
	if err == nil {
		full, err = config.ProcessClusterConfig(*full)
	}
	if err == nil {
		err = config.ValidateClusterConfig(ctx, runtimes.Docker, *full)
	}
	if err != nil {
		return nil, fmt.Errorf("configure k3d: %w", err)
	}
	if err := client.ClusterRun(ctx, runtimes.Docker, full); err != nil {
		return nil, fmt.Errorf("k3d: %w", err)
	}
	return client.KubeconfigGet(ctx, runtimes.Docker, &full.Cluster)
}

func describe(name string, options Options) (v1alpha5.SimpleConfig, error) {
	simple := v1alpha5.SimpleConfig{Servers: 1, Image: options.K3sImage, Network: networkName(name)}
	if address, err := netip.ParseAddr(options.APIAddress); err != nil || !address.Is4() || address.IsUnspecified() {
		return simple, fmt.Errorf("API address %q: give one IPv4 address of Docker's host, such as 127.0.0.1", options.APIAddress)
	}
	port, err := freePort()
	if err != nil {
		return simple, err
	}
	simple.Name = name
	simple.ExposeAPI = v1alpha5.SimpleExposureOpts{HostIP: options.APIAddress, HostPort: port}
	// The library's own tokens come from a generator seeded with the time.
	simple.ClusterToken = rand.Text()
	simple.Options.K3dOptions = v1alpha5.SimpleConfigOptionsK3d{Wait: true, DisableLoadbalancer: true}

	server := []string{"server:0"}
	simple.Options.Runtime.Labels = []v1alpha5.LabelWithNodeFilters{{Label: ownerLabel + "=" + options.Owner, NodeFilters: server}}
	for _, argument := range k3sArguments {
		simple.Options.K3sOptions.ExtraArgs = append(simple.Options.K3sOptions.ExtraArgs,
			v1alpha5.K3sArgWithNodeFilters{Arg: argument, NodeFilters: server})
	}
	return simple, nil
}

// freePort is needed because the library writes the port into the kubeconfig before Docker could choose one.
func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", fmt.Errorf("find a port for the API: %w", err)
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// deleteCluster selects by name alone, so the caller must have checked ownership.
func deleteCluster(ctx context.Context, name string) error {
	library.Lock()
	defer library.Unlock()
	return client.ClusterDelete(ctx, runtimes.Docker, &types.Cluster{Name: name}, types.ClusterDeleteOpts{})
}

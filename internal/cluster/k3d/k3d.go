// Package k3d is the cluster provider for machines with Docker. It runs k3s through the k3d library, and
// checks the library's work with Docker itself, since the library can report success falsely.
package k3d

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/ctr"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
)

// The pinned images. Kubernetes is the native provider's version, and the tools are the library's.
const (
	K3sImage   = "docker.io/rancher/k3s:v1.34.3-k3s1"
	ToolsImage = "ghcr.io/k3d-io/k3d-tools:5.9.0"
	// PauseImage is k3s's default, which none of its files names.
	PauseImage = "docker.io/rancher/mirrored-pause:3.6"
)

// CNI is where the k3s image keeps its network plugins, as Istio's profile for k3d has it.
var CNI = cluster.CNI{Bin: "/bin", Config: "/var/lib/rancher/k3s/agent/etc/cni/net.d"}

// Environment variables that supply Options left empty.
const (
	K3sImageVariable   = "SHAKEDOWN_K3S_IMAGE"
	ToolsImageVariable = "K3D_IMAGE_TOOLS"
	APIAddressVariable = "SHAKEDOWN_K3D_API_ADDRESS"
)

const loopback = "127.0.0.1"

// changeTimeout bounds a deletion, and a creation, which may have to pull images.
const changeTimeout = 10 * time.Minute

// Options configure a Provider.
type Options struct {
	// Owner identifies this installation among all that share the Docker engine.
	Owner string
	// Dir receives the clusters' kubeconfigs.
	Dir string
	// K3sImage and ToolsImage replace the pinned images.
	K3sImage, ToolsImage string
	// APIAddress is the address of Docker's host on which the API is published, by default 127.0.0.1. A worker
	// in a container with a network of its own needs that network's gateway instead.
	APIAddress string
	// Images gets a published image. Neither the engine nor the node pulls any, since they lack this machine's
	// proxy, authorities and credentials.
	Images func(ctx context.Context, reference, arch string) (cluster.Image, error)
}

// A Provider makes clusters of one node, labelled with its owner.
type Provider struct{ options Options }

var _ cluster.Provider = (*Provider)(nil)

// New returns a provider. It does not contact Docker.
func New(options Options) *Provider {
	options.K3sImage = cmp.Or(options.K3sImage, os.Getenv(K3sImageVariable), K3sImage)
	options.ToolsImage = cmp.Or(options.ToolsImage, os.Getenv(ToolsImageVariable), ToolsImage)
	options.APIAddress = cmp.Or(options.APIAddress, os.Getenv(APIAddressVariable), loopback)
	return &Provider{options}
}

// Name implements cluster.Provider.
func (*Provider) Name() string { return "k3d" }

// Create implements cluster.Provider.
func (p *Provider) Create(ctx context.Context, name string) (cluster.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	err := p.change(ctx, name, func(e engine) error {
		_, err := p.server(ctx, e, name)
		if err == nil {
			// Docker may have only just restarted it.
			kubeconfig, err := os.ReadFile(p.kubeconfig(name))
			if err != nil {
				return err
			}
			return awaitReady(ctx, kubeconfig)
		}
		if !errors.Is(err, cluster.ErrNotFound) {
			return err
		}
		if err := p.remove(ctx, e, name); err != nil {
			return err
		}
		if err := p.start(ctx, e, name); err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			return errors.Join(err, e.logTail(ctx, name), p.remove(ctx, e, name))
		}
		return nil
	})
	if err != nil {
		return cluster.Cluster{}, fmt.Errorf("create cluster %s: %w", name, err)
	}
	return p.Find(ctx, name)
}

// start writes the kubeconfig last, so a cluster that has none is one whose creation was cut short.
func (p *Provider) start(ctx context.Context, e engine, name string) error {
	host, err := e.describe(ctx)
	if err == nil {
		err = host.Obstacle(p.options.APIAddress)
	}
	if err == nil {
		err = p.equipEngine(ctx, e, host.Arch)
	}
	if err != nil {
		return err
	}
	if err := e.reserve(ctx, name); err != nil {
		return err
	}
	config, err := runCluster(ctx, name, p.options, host.Rootless)
	if err != nil {
		return err
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	if err := p.equipNode(ctx, e, serverName(name), host.Arch); err != nil {
		return err
	}
	if err := awaitReady(ctx, text); err != nil {
		return err
	}
	return disk.Write(p.kubeconfig(name), text)
}

// Find implements cluster.Provider.
func (p *Provider) Find(ctx context.Context, name string) (cluster.Cluster, error) {
	err := p.connect(func(e engine) error {
		_, err := p.server(ctx, e, name)
		return err
	})
	if err != nil {
		return cluster.Cluster{}, fmt.Errorf("find cluster %s: %w", name, err)
	}
	return cluster.Cluster{Name: name, Provider: p.Name(), Kubeconfig: p.kubeconfig(name), RoutesOut: true, CNI: CNI}, nil
}

// Import implements cluster.Provider.
func (p *Provider) Import(ctx context.Context, name string, images []cluster.Image) error {
	return p.withRuntime(ctx, name, func(node ctr.Node) error { return node.Import(ctx, images) })
}

// Evict implements cluster.Provider.
func (p *Provider) Evict(ctx context.Context, name string, images, staying []cluster.Image) error {
	return p.withRuntime(ctx, name, func(node ctr.Node) error { return node.Evict(ctx, images, staying) })
}

func (p *Provider) withRuntime(ctx context.Context, name string, use func(ctr.Node) error) error {
	return p.change(ctx, name, func(e engine) error {
		server, err := p.server(ctx, e, name)
		if err != nil {
			return fmt.Errorf("find cluster %s: %w", name, err)
		}
		return use(e.containerd(server))
	})
}

// Delete implements cluster.Provider.
func (p *Provider) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := p.change(ctx, name, func(e engine) error { return p.remove(ctx, e, name) }); err != nil {
		return fmt.Errorf("delete cluster %s: %w", name, err)
	}
	return nil
}

func (p *Provider) remove(ctx context.Context, e engine, name string) error {
	found, err := e.inspect(ctx, name)
	if err != nil {
		return err
	}
	if err := os.Remove(p.kubeconfig(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var libraryErr error
	if len(found.containers) > 0 {
		libraryErr = deleteCluster(ctx, name)
	}
	// The library's error matters only if removeLeftovers cannot finish the job.
	if err := e.removeLeftovers(ctx, name); err != nil {
		return errors.Join(err, libraryErr)
	}
	return nil
}

// List implements cluster.Provider.
func (p *Provider) List(ctx context.Context) (names []string, err error) {
	err = p.connect(func(e engine) error {
		names, err = e.names(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list clusters: %w", err)
	}
	return names, nil
}

// server returns the container of a cluster that is ours, complete and running.
func (p *Provider) server(ctx context.Context, e engine, name string) (string, error) {
	found, err := e.inspect(ctx, name)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(p.kubeconfig(name)); found.runningServer == "" || errors.Is(err, fs.ErrNotExist) {
		return "", cluster.ErrNotFound
	}
	return found.runningServer, nil
}

// change runs do under a lock, so that only one of this installation's processes changes clusters at a time.
func (p *Provider) change(ctx context.Context, name string, do func(engine) error) error {
	if err := cluster.CheckName(name); err != nil {
		return err
	}
	if err := os.MkdirAll(p.options.Dir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.AcquireDir(ctx, p.options.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return p.connect(do)
}

func (p *Provider) kubeconfig(name string) string {
	return filepath.Join(p.options.Dir, name+".kubeconfig")
}

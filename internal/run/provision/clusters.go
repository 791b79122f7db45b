// Package provision gives runs their clusters and namespaces, and takes them away again.
package provision

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/run/store"
)

// The values of --provider.
const (
	Auto   = "auto"
	K3d    = "k3d"
	Native = "native"
)

// Clusters creates and removes the clusters of one installation.
type Clusters struct {
	// Default is the provider for a request that leaves the choice open.
	Default string
	// Available says why a provider cannot work on this machine, and Provider opens it.
	Available func(ctx context.Context, name string) error
	Provider  func(name string) (cluster.Provider, error)

	store    *store.Store
	progress io.Writer
	// deploying limits how many namespaces start at once. Starting pods takes all the CPU that it can
	// get, and would starve the experiments that are being observed.
	deploying chan struct{}

	mu         sync.Mutex
	warmClient *kube.Client
	// warmConfig is the content of warmClient's kubeconfig, which changes when the cluster is made anew.
	warmConfig []byte
}

// New uses the real providers. They report their downloads to progress.
func New(s *store.Store, progress io.Writer) *Clusters {
	cs := &Clusters{store: s, progress: progress, deploying: make(chan struct{}, runtime.GOMAXPROCS(0)+1)}
	cs.Available, cs.Provider = available, cs.realProvider
	return cs
}

// Choose turns a value of --provider into a provider that works on this machine, and says why it is that one.
func (cs *Clusters) Choose(ctx context.Context, requested string) (name, why string, err error) {
	if requested == "" || requested == Auto {
		requested = cmp.Or(cs.Default, Auto)
	}
	warm, isWarm, err := cs.store.Warm()
	switch {
	case err != nil:
		return "", "", err
	case requested == K3d || requested == Native:
		return requested, "it was asked for", cs.Available(ctx, requested)
	case requested != Auto:
		return "", "", fmt.Errorf("there is no provider %q; write auto, k3d or native", requested)
	case isWarm:
		return warm.Provider, "`shakedown up` keeps its cluster warm", nil
	}
	noDocker := cs.Available(ctx, K3d)
	if noDocker == nil {
		return K3d, "Docker answers", nil
	}
	if err := cs.Available(ctx, Native); err != nil {
		return "", "", fmt.Errorf("no cluster can be made here\n  k3d: %w\n  native: %w", noDocker, err)
	}
	return Native, "Docker does not answer, and this is Linux with root", nil
}

func available(ctx context.Context, name string) error {
	if name == Native {
		return native.Available()
	}
	return k3d.Available(ctx)
}

func (cs *Clusters) realProvider(name string) (cluster.Provider, error) {
	dir := cs.store.Home.Path("clusters", name)
	if name == Native {
		return native.New(dir, cs.progress), nil
	}
	settings, err := cs.store.Home.Settings()
	return k3d.New(k3d.Options{
		Owner: cs.store.ID, Dir: dir, K3sImage: settings.K3d.K3sImage, ToolsImage: settings.K3d.ToolsImage,
		Images: func(ctx context.Context, reference, arch string) (cluster.Image, error) {
			built, err := image.Published(ctx, reference, arch, settings.Images, cs.progress)
			return built.Image, err
		},
	}), err
}

// Arch is the architecture that images must have. Docker's may not be this machine's.
func (cs *Clusters) Arch(ctx context.Context, requested string) (string, error) {
	name, _, err := cs.Choose(ctx, requested)
	if err != nil {
		return "", err
	}
	provider, err := cs.Provider(name)
	if err != nil {
		return "", err
	}
	return provider.Arch(ctx)
}

// WarmUp makes the cluster that later runs share.
func (cs *Clusters) WarmUp(ctx context.Context, requested string) (cluster.Cluster, error) {
	name, _, err := cs.Choose(ctx, requested)
	if err != nil {
		return cluster.Cluster{}, err
	}
	if warm, isWarm, _ := cs.store.Warm(); isWarm && warm.Provider != name {
		return cluster.Cluster{}, fmt.Errorf("a %s cluster is warm already; run `shakedown down` first", warm.Provider)
	}
	site := store.Site{Provider: name, Name: "sd-warm-" + cs.store.ID, Warm: true}
	if err := cs.store.WarmFile().Save(site); err != nil {
		return cluster.Cluster{}, err
	}
	return cs.create(ctx, site)
}

// CoolDown removes the warm cluster.
func (cs *Clusters) CoolDown(ctx context.Context) error {
	site, isWarm, err := cs.store.Warm()
	if err != nil || !isWarm {
		return err
	}
	if err := cs.Remove(ctx, site); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(string(cs.ledger())), os.RemoveAll(string(cs.store.WarmFile())))
}

func (cs *Clusters) create(ctx context.Context, site store.Site) (cluster.Cluster, error) {
	provider, err := cs.Provider(site.Provider)
	if err != nil {
		return cluster.Cluster{}, err
	}
	return provider.Create(ctx, site.Name)
}

// Remove deletes a cluster, if it is this installation's.
func (cs *Clusters) Remove(ctx context.Context, site store.Site) error {
	provider, err := cs.Provider(site.Provider)
	if err != nil {
		return err
	}
	return provider.Delete(ctx, site.Name)
}

// Equip fetches the programs that a run will need, and fails where no cluster can be made.
func (cs *Clusters) Equip(ctx context.Context, requested string) error {
	name, _, err := cs.Choose(ctx, requested)
	if err != nil || name != Native {
		return err
	}
	for _, program := range native.Programs() {
		if _, err := programs.Path(ctx, program, cs.progress); err != nil {
			return err
		}
	}
	return nil
}

// connectWarm gives all runs on the warm cluster one client, and so one monitor of its health.
func (cs *Clusters) connectWarm(kubeconfig string) (*kube.Client, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	config, err := os.ReadFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	if cs.warmClient == nil || !bytes.Equal(config, cs.warmConfig) {
		cs.warmConfig = config
		cs.warmClient, err = kube.Connect(kubeconfig)
	}
	return cs.warmClient, err
}

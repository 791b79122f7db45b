package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/run/store"
)

// The words for --provider.
const (
	Auto   = "auto"
	K3d    = "k3d"
	Native = "native"
)

// Choose settles which provider a wish comes to on this machine, and says why.
func (m *Machine) Choose(ctx context.Context, wish string) (name, why string, err error) {
	if wish == "" || wish == Auto {
		wish = cmp.Or(m.Provider, Auto)
	}
	warm, isWarm, err := m.Warm()
	switch {
	case err != nil:
		return "", "", err
	case wish == K3d:
		return K3d, "it was asked for", k3d.Available(ctx)
	case wish == Native:
		return Native, "it was asked for", native.Available()
	case wish != Auto:
		return "", "", fmt.Errorf("there is no provider %q; write auto, k3d or native", wish)
	case isWarm:
		return warm.Provider, "`shakedown up` keeps its cluster warm", nil
	}
	noDocker := k3d.Available(ctx)
	if noDocker == nil {
		return K3d, "Docker answers", nil
	}
	if err := native.Available(); err != nil {
		return "", "", fmt.Errorf("no cluster can be made here\n  k3d: %w\n  native: %w", noDocker, err)
	}
	return Native, "Docker does not answer, and this is Linux with root", nil
}

// Clusters is this installation's provider of that name.
func (m *Machine) Clusters(name string) (cluster.Provider, error) {
	dir := m.Home.Path("clusters", name)
	if name == Native {
		return native.New(dir, m.Progress), nil
	}
	settings, err := m.Home.Settings()
	return k3d.New(k3d.Options{Owner: m.ID, Dir: dir, K3sImage: settings.K3d.K3sImage, ToolsImage: settings.K3d.ToolsImage, Progress: m.Progress}), err
}

func (m *Machine) warmPath() string { return m.Home.Path("warm.json") }

// WarmUp makes the cluster that later runs share.
func (m *Machine) WarmUp(ctx context.Context, wish string) (cluster.Cluster, error) {
	name, _, err := m.Choose(ctx, wish)
	if err != nil {
		return cluster.Cluster{}, err
	}
	if warm, isWarm, _ := m.Warm(); isWarm && warm.Provider != name {
		return cluster.Cluster{}, fmt.Errorf("a %s cluster is warm already; run `shakedown down` first", warm.Provider)
	}
	site := store.Site{Provider: name, Name: "sd-warm-" + m.ID, Warm: true}
	if err := disk.Save(m.warmPath(), site); err != nil {
		return cluster.Cluster{}, err
	}
	return m.create(ctx, site)
}

// CoolDown removes the warm cluster.
func (m *Machine) CoolDown(ctx context.Context) error {
	site, isWarm, err := m.Warm()
	if err != nil || !isWarm {
		return err
	}
	if err := m.Remove(ctx, site); err != nil {
		return err
	}
	return os.RemoveAll(m.warmPath())
}

func (m *Machine) create(ctx context.Context, site store.Site) (cluster.Cluster, error) {
	provider, err := m.Clusters(site.Provider)
	if err != nil {
		return cluster.Cluster{}, err
	}
	return provider.Create(ctx, site.Name)
}

// Remove deletes a cluster, if it is this installation's.
func (m *Machine) Remove(ctx context.Context, site store.Site) error {
	provider, err := m.Clusters(site.Provider)
	if err != nil {
		return err
	}
	return provider.Delete(ctx, site.Name)
}

// Equip fetches the programs that a run will need, and fails where no cluster can be made.
func (m *Machine) Equip(ctx context.Context, wish string) error {
	name, _, err := m.Choose(ctx, wish)
	if err != nil || name != Native {
		return err
	}
	for _, program := range native.Programs() {
		if _, err := programs.Path(ctx, program, m.Progress); err != nil {
			return err
		}
	}
	return nil
}

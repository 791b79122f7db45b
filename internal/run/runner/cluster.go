package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

type ground = store.Cluster

const groundFile = "cluster.json"

// CreateCluster makes the run's cluster, or finds the warm one, and pins its identity.
func (r *Run) CreateCluster(ctx context.Context) error {
	defer r.working.lock("cluster")()
	g, found, err := disk.Load[ground](r.Path(groundFile))
	if err != nil || g.Identity.UID != "" {
		return err
	}
	if !found {
		if g.Site, err = r.site(ctx); err != nil {
			return err
		}
		if err := disk.Save(r.Path(groundFile), g); err != nil {
			return err
		}
	}
	c, err := r.machine.create(ctx, g.Site)
	if errors.Is(err, cluster.ErrForeign) {
		return verdict.Found(verdict.TargetChanged, "cluster %s belongs to someone else", g.Site.Name)
	} else if err != nil {
		return err
	}
	if g.Egress, err = r.egress(ctx, c); err != nil {
		return err
	}
	g.Kubeconfig = c.Kubeconfig
	client, err := r.connect(g)
	if err != nil {
		return err
	}
	identity, err := client.Identify(ctx)
	if err != nil {
		return err
	}
	settings, err := r.machine.Home.Settings()
	if err != nil {
		return err
	}
	g.Identity = evidence.Cluster{Provider: c.Provider, UID: identity.UID, Kubernetes: identity.Version, PodSecurity: cmp.Or(settings.PodSecurity, "baseline")}
	return disk.Save(r.Path(groundFile), g)
}

func (r *Run) site(ctx context.Context) (store.Site, error) {
	provider, _, err := r.machine.Choose(ctx, r.Request.Provider)
	if err != nil {
		return store.Site{}, err
	}
	if warm, isWarm, err := r.machine.Warm(); err != nil || isWarm && warm.Provider == provider {
		return warm, err
	}
	return store.Site{Provider: provider, Name: api.ClusterName(r.Run)}, nil
}

func (r *Run) egress(ctx context.Context, c cluster.Cluster) ([]manifest.Endpoint, error) {
	loaded, err := r.project(ctx)
	if err != nil || len(loaded.Project.Egress) == 0 {
		return nil, err
	}
	if !c.RoutesOut {
		return nil, verdict.Found(verdict.EgressRefused, "a %s cluster has no route out", c.Provider)
	}
	return kube.Resolve(ctx, loaded.Project.Egress)
}

// ImportImages loads the candidate and the rig into the cluster.
func (r *Run) ImportImages(ctx context.Context) error {
	g, err := need[ground](r, groundFile)
	if err != nil {
		return err
	}
	b, err := need[built](r, builtFile)
	if err != nil {
		return err
	}
	images := []cluster.Image{b.Rig.Image}
	for _, image := range b.Images {
		images = append(images, image.Image)
	}
	provider, err := r.machine.Clusters(g.Site.Provider)
	if err != nil {
		return err
	}
	return provider.Import(ctx, g.Site.Name, images)
}

// MeasureIsolation finds out whether the cluster keeps namespaces apart. A warm cluster is asked once.
func (r *Run) MeasureIsolation(ctx context.Context) error {
	g, err := need[ground](r, groundFile)
	if err != nil {
		return err
	}
	known := r.Path("isolates.json")
	if g.Site.Warm {
		known = r.machine.Home.Path("clusters", g.Identity.UID+".isolates.json")
	}
	isolates, measured, err := disk.Load[bool](known)
	if err != nil {
		return err
	}
	if !measured {
		if isolates, err = r.isolates(ctx, g); err != nil {
			return fmt.Errorf("measure the isolation of namespaces: %w", err)
		}
		if err := disk.Save(known, isolates); err != nil {
			return err
		}
	}
	g.Identity.IsolatesNamespaces = &isolates
	return disk.Save(r.Path(groundFile), g)
}

func (r *Run) isolates(ctx context.Context, g ground) (bool, error) {
	b, err := need[built](r, builtFile)
	if err != nil {
		return false, err
	}
	client, err := r.connect(g)
	if err != nil {
		return false, err
	}
	return client.Isolates(ctx, r.owner(), b.Rig.Image)
}

func (r *Run) connect(g ground) (*kube.Client, error) {
	return r.client.get(func() (*kube.Client, error) {
		if g.Site.Warm {
			return r.machine.warmClient.connect(g.Kubeconfig)
		}
		return kube.Connect(g.Kubeconfig)
	})
}

// A sharedClient gives the runs on the warm cluster one client, and so one monitor of its health.
type sharedClient struct {
	mu     sync.Mutex
	client *kube.Client
	// kubeconfig is the file's content, which changes when the cluster is made anew.
	kubeconfig []byte
}

func (s *sharedClient) connect(path string) (*kube.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kubeconfig, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if s.client == nil || !bytes.Equal(kubeconfig, s.kubeconfig) {
		s.kubeconfig = kubeconfig
		s.client, err = kube.Connect(path)
	}
	return s.client, err
}

func (r *Run) owner() kube.Owner { return kube.Owner{Installation: r.machine.ID, Run: r.Run} }

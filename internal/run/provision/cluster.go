package provision

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// A Cluster is the one that a run uses: its own, or the warm one.
type Cluster struct {
	clusters *Clusters
	run      *store.Run
	// changing keeps a retry or a teardown from overlapping an attempt to create the cluster.
	changing sync.Mutex

	connecting sync.Mutex
	client     *kube.Client
}

// For returns a run's cluster, which need not exist yet.
func (cs *Clusters) For(run *store.Run) *Cluster { return &Cluster{clusters: cs, run: run} }

// Create makes the run's cluster or finds the warm one, resolves the egress hosts, and pins the cluster's identity.
func (c *Cluster) Create(ctx context.Context, egress []scenarios.Address) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	saved, found, err := c.run.Cluster().Load()
	if err != nil || saved.Identity.UID != "" {
		return err
	}
	if !found {
		if saved.Site, err = c.chooseSite(ctx); err != nil {
			return err
		}
		if err := c.run.Cluster().Save(saved); err != nil {
			return err
		}
	}
	created, err := c.clusters.create(ctx, saved.Site)
	if errors.Is(err, cluster.ErrForeign) {
		return verdict.Found(verdict.TargetChanged, "cluster %s belongs to someone else", saved.Site.Name)
	} else if err != nil {
		return err
	} else if len(egress) > 0 && !created.RoutesOut {
		return verdict.Found(verdict.EgressRefused, "a %s cluster has no route out", created.Provider)
	}
	if saved.Egress, err = kube.Resolve(ctx, egress); err != nil {
		return err
	}
	saved.Kubeconfig, saved.CNI = created.Kubeconfig, created.CNI
	client, err := c.connect(saved)
	if err != nil {
		return err
	}
	identity, err := client.Identify(ctx)
	if err != nil {
		return err
	}
	settings, err := c.run.Store.Home.Settings()
	if err != nil {
		return err
	}
	saved.Identity = evidence.Cluster{Provider: created.Provider, UID: identity.UID, Kubernetes: identity.Version, PodSecurity: cmp.Or(settings.PodSecurity, "baseline")}
	return c.run.Cluster().Save(saved)
}

func (c *Cluster) chooseSite(ctx context.Context) (store.Site, error) {
	provider, _, err := c.clusters.Choose(ctx, c.run.Request.Provider)
	if err != nil {
		return store.Site{}, err
	}
	if warm, isWarm, err := c.run.Store.Warm(); err != nil || isWarm && warm.Provider == provider {
		return warm, err
	}
	return store.Site{Provider: provider, Name: api.ClusterName(c.run.Run)}, nil
}

// Arch is that of the cluster's node.
func (c *Cluster) Arch(ctx context.Context) (string, error) {
	return c.clusters.Arch(ctx, c.run.Request.Provider)
}

// StartRig puts the rig on the cluster's node, unless it is there already, and proves that it works.
func (c *Cluster) StartRig(ctx context.Context, image cluster.Image) error {
	saved, client, err := c.open()
	if err != nil {
		return err
	}
	if err := c.clusters.load(ctx, saved.Site, []cluster.Image{image}); err != nil {
		return err
	}
	if err := client.StartRig(ctx, kube.RigSetup{Image: image, CNI: saved.CNI, Owner: c.owner(), Log: c.run.Log(store.HarnessLog)}); err != nil {
		return err
	}
	saved.Identity.IsolatesNamespaces = new(true)
	return c.run.Cluster().Save(saved)
}

func (c *Cluster) open() (store.Cluster, *kube.Client, error) {
	saved, err := c.run.Cluster().Require()
	if err != nil {
		return saved, nil, err
	}
	client, err := c.connect(saved)
	return saved, client, err
}

func (c *Cluster) connect(saved store.Cluster) (_ *kube.Client, err error) {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	if c.client == nil && saved.Site.Warm {
		c.client, err = c.clusters.connectWarm(saved.Kubeconfig)
	} else if c.client == nil {
		c.client, err = kube.Connect(saved.Kubeconfig)
	}
	return c.client, err
}

func (c *Cluster) owner() kube.Owner { return kube.Owner{Installation: c.run.Store.ID, Run: c.run.Run} }

// A Deployment is what goes into a namespace. The zero value is enough to undo a fault there.
type Deployment struct {
	kube.Deployment
	// CheckContract detects a change to the files that the objects were rendered from.
	CheckContract func(context.Context) error
}

// Namespace configures one of the run's namespaces. The name is unique in the run, and also names the log.
func (c *Cluster) Namespace(name string, d Deployment) (live.Config, error) {
	saved, client, err := c.open()
	if err != nil {
		return live.Config{}, err
	}
	key, err := c.run.Store.Home.JournalKey()
	if err != nil {
		return live.Config{}, err
	}
	// The rig's token is derived and not random, so that whoever can open the journal can also undo its fault.
	token, err := hkdf.Key(sha256.New, key, nil, "rig token of "+c.run.Run+"/"+name, sha256.Size)
	d.Plan.Egress, d.Log = saved.Egress, c.run.Log(name)
	return live.Config{
		State: c.run.Path("work", "labs", name+".json"), Traffic: string(c.run.Traffic(name)),
		Namespace: api.NamespaceName(c.run.Run, name), Owner: c.owner(),
		Client: client, ClusterUID: saved.Identity.UID, PodSecurity: saved.Identity.PodSecurity, Turns: c.clusters.deploying,
		Deployment: d.Deployment, Contract: c.run.Request.Contract, CheckContract: d.CheckContract,
		Token: hex.EncodeToString(token), Known: c.run.Store.Secrets(),
	}, err
}

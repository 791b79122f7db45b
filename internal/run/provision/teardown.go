package provision

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
)

// namespaceTimeout is several times what deleting a namespace takes when nothing blocks it.
const namespaceTimeout = 90 * time.Second

// ErrOtherCluster means that another cluster has taken the place of the run's.
var ErrOtherCluster = verdict.Found(verdict.TeardownIncomplete, "the kubeconfig leads to another cluster, where nothing was touched")

// Teardown removes the run's environment and finishes the run, unless a namespace is kept
// for inspection. The evidence, journals and logs stay.
func (c *Cluster) Teardown(ctx context.Context) (kept bool, err error) {
	keep, err := c.run.Kept()
	if err != nil {
		return false, err
	}
	if err := c.removeAllBut(ctx, keep); err != nil || len(keep) > 0 {
		return len(keep) > 0, err
	}
	return false, c.run.Finish()
}

// TeardownCanFollow reports whether the run may end before its teardown: the cluster and its worker stay anyway, and
// nothing is kept that a person must be told of.
func (c *Cluster) TeardownCanFollow() bool {
	saved, _, _ := c.run.Cluster().Load()
	kept, err := c.run.Kept()
	return saved.Site.Warm && len(kept) == 0 && err == nil
}

// RemoveAll removes what is kept too.
func (c *Cluster) RemoveAll(ctx context.Context) error { return c.removeAllBut(ctx, nil) }

func (c *Cluster) removeAllBut(ctx context.Context, keep []string) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	saved, found, err := c.run.Cluster().Load()
	if err != nil || !found {
		return err
	}
	if !saved.Site.Warm && len(keep) == 0 {
		if err := c.clusters.Remove(ctx, saved.Site); !errors.Is(err, cluster.ErrForeign) {
			return err
		}
		return nil
	}
	if running, err := c.Running(ctx); err != nil || !running {
		return err
	}
	client, err := c.connect(saved)
	if err != nil {
		return err
	}
	// Another cluster would show none of our namespaces, which is no sign that they are gone.
	if now, err := client.Identify(ctx); err != nil {
		return err
	} else if now.UID != saved.Identity.UID {
		return ErrOtherCluster
	}
	refs, err := client.List(ctx, c.run.Store.ID)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, ref := range refs {
		if ref.Owner == c.owner() && !slices.Contains(keep, ref.Name) {
			group.Go(func() error { return RemoveNamespace(ctx, client, ref) })
		}
	}
	return group.Wait()
}

// RemoveNamespace deletes a namespace on proof of ownership, and waits until it is gone.
func RemoveNamespace(ctx context.Context, client *kube.Client, ref kube.Ref) error {
	if err := client.Delete(ctx, ref); err != nil {
		return err
	}
	return client.AwaitGone(ctx, ref, namespaceTimeout)
}

// Running reports whether the run got a cluster, and that cluster still runs.
func (c *Cluster) Running(ctx context.Context) (bool, error) {
	saved, _, err := c.run.Cluster().Load()
	if err != nil || saved.Identity.UID == "" {
		return false, err
	}
	provider, err := c.clusters.Provider(saved.Site.Provider)
	if err != nil {
		return false, err
	}
	_, err = provider.Find(ctx, saved.Site.Name)
	if errors.Is(err, cluster.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Gone reports whether the run got a cluster that has since stopped, or been made anew.
func (c *Cluster) Gone(ctx context.Context) bool {
	saved, _, _ := c.run.Cluster().Load()
	if running, err := c.Running(ctx); saved.Identity.UID == "" || err != nil || !running {
		return saved.Identity.UID != "" && err == nil
	}
	client, err := c.connect(saved)
	if err != nil {
		return false
	}
	now, err := client.Identify(ctx)
	return err == nil && now.UID != saved.Identity.UID
}

// Explain turns an error into a finding if the cluster has stopped, since no retry could then help.
func (c *Cluster) Explain(ctx context.Context, err error) error {
	if _, known := verdict.AsFinding(err); known || err == nil {
		return err
	}
	_, hadCluster, _ := c.run.Cluster().Load()
	if running, findErr := c.Running(ctx); !hadCluster || running || findErr != nil {
		return err
	}
	c.run.Log(store.HarnessLog).Print(err.Error())
	return verdict.Found(verdict.ClusterUnhealthy, "the cluster has stopped")
}

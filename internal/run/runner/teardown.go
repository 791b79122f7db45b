package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// namespaceGoesWithin is several times what a namespace needs when nothing blocks it.
const namespaceGoesWithin = 90 * time.Second

var errOtherCluster = verdict.Found(verdict.TeardownIncomplete, "the kubeconfig leads to another cluster, where nothing was touched")

// Teardown removes the run's environment, unless a failed rollback left something to inspect. The
// evidence, journals and logs stay.
func (r *Run) Teardown(ctx context.Context) (kept bool, err error) {
	defer r.machine.Forget(r.Run)
	keep, err := r.Kept()
	if err != nil {
		return false, err
	}
	if err := r.clear(ctx, keep); err != nil || len(keep) > 0 {
		return len(keep) > 0, err
	}
	return false, r.Finish()
}

func (r *Run) clear(ctx context.Context, keep []string) error {
	defer r.working.lock("cluster")()
	g, found, err := disk.Load[ground](r.Path(groundFile))
	if err != nil || !found {
		return err
	}
	if !g.Site.Warm && len(keep) == 0 {
		if err := r.machine.Remove(ctx, g.Site); !errors.Is(err, cluster.ErrForeign) {
			return err
		}
		return nil
	}
	if running, err := r.standing(ctx, g); err != nil || !running {
		return err
	}
	client, err := r.connect(g)
	if err != nil {
		return err
	}
	// Another cluster would show none of our namespaces, which is no sign that they are gone.
	if now, err := client.Identify(ctx); err != nil {
		return err
	} else if now.UID != g.Identity.UID {
		return errOtherCluster
	}
	refs, err := client.List(ctx, r.machine.ID)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, ref := range slices.DeleteFunc(refs, func(ref kube.Ref) bool { return ref.Owner != r.owner() || slices.Contains(keep, ref.Name) }) {
		group.Go(func() error { return removeNamespace(ctx, client, ref) })
	}
	return group.Wait()
}

func removeNamespace(ctx context.Context, client *kube.Client, ref kube.Ref) error {
	if err := client.Delete(ctx, ref); err != nil {
		return err
	}
	return client.AwaitGone(ctx, ref, namespaceGoesWithin)
}

// standing reports whether the run got a cluster, and it is still running.
func (r *Run) standing(ctx context.Context, g ground) (bool, error) {
	if g.Identity.UID == "" {
		return false, nil
	}
	provider, err := r.machine.Clusters(g.Site.Provider)
	if err != nil {
		return false, err
	}
	if _, err = provider.Find(ctx, g.Site.Name); errors.Is(err, cluster.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

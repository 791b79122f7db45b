package provision

import (
	"context"
	"errors"
	"slices"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A loaded is the images that one run has put on the warm node.
type loaded struct {
	Run     string          `json:"run"`
	Project string          `json:"project"`
	Images  []cluster.Image `json:"images"`
}

// ledger lists them, oldest first. The node's own images are not in it, and so are never evicted.
func (cs *Clusters) ledger() store.File[[]loaded] {
	return store.File[[]loaded](cs.store.Home.Path("warm-images.json"))
}

// changeLedger keeps an eviction from overlapping another run's claim on the same image.
func (cs *Clusters) changeLedger(ctx context.Context, change func([]loaded) ([]loaded, error)) error {
	lock, err := filelock.Acquire(ctx, string(cs.ledger())+".lock")
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	all, _, err := cs.ledger().Load()
	if err == nil {
		all, err = change(all)
	}
	if err != nil {
		return err
	}
	return cs.ledger().Save(all)
}

// Import loads the candidate's images into the cluster.
func (c *Cluster) Import(ctx context.Context, images []cluster.Image) error {
	saved, err := c.run.Cluster().Require()
	if err == nil && saved.Site.Warm {
		err = c.clusters.changeLedger(ctx, func(all []loaded) ([]loaded, error) {
			all = slices.DeleteFunc(all, func(l loaded) bool { return l.Run == c.run.Run })
			return append(all, loaded{Run: c.run.Run, Project: c.run.Request.Project, Images: images}), nil
		})
	}
	if err != nil {
		return err
	}
	return c.clusters.load(ctx, saved.Site, images)
}

func (cs *Clusters) load(ctx context.Context, site store.Site, images []cluster.Image) error {
	provider, err := cs.Provider(site.Provider)
	if err != nil {
		return err
	}
	return provider.Import(ctx, site.Name, images)
}

// Evict takes from the warm node the images that no unfinished run needs, except those of each recent project's last run,
// which its next one mostly shares. It returns how many went.
func (cs *Clusters) Evict(ctx context.Context, projects int) (evicted int, _ error) {
	site, isWarm, err := cs.store.Warm()
	if err != nil || !isWarm {
		return 0, err
	}
	provider, err := cs.Provider(site.Provider)
	if err != nil {
		return 0, err
	}
	err = cs.changeLedger(ctx, func(all []loaded) ([]loaded, error) {
		wanted, going, staying := divide(all, projects, cs.store.Finished)
		if len(going) == 0 {
			return wanted, nil
		}
		if err := provider.Evict(ctx, site.Name, going, staying); err != nil && !errors.Is(err, cluster.ErrNotFound) {
			return nil, err
		}
		evicted = len(going)
		return wanted, nil
	})
	return evicted, err
}

func divide(all []loaded, projects int, finished func(run string) bool) (wanted []loaded, going, staying []cluster.Image) {
	recent := map[string]bool{}
	for _, l := range slices.Backward(all) {
		isLast := !recent[l.Project] && len(recent) < projects
		if isLast {
			recent[l.Project] = true
		}
		if isLast || !finished(l.Run) {
			wanted, staying = slices.Insert(wanted, 0, l), append(staying, l.Images...)
		} else {
			going = append(going, l.Images...)
		}
	}
	return wanted, slices.DeleteFunc(going, func(image cluster.Image) bool {
		return slices.ContainsFunc(staying, func(other cluster.Image) bool { return other.Reference == image.Reference })
	}), staying
}

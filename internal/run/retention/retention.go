// Package retention keeps an installation from growing. It never removes keys, anything of an unfinished run, or a journal
// that does not end in restored, and evidence only where a person has asked for that.
package retention

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Policy says what stays.
type Policy struct {
	// Runs and Loops are how many of the newest stay whole.
	Runs, Loops int
	// Projects is for how many the warm node keeps the last run's images.
	Projects int
	// CacheBytes bounds each of the two caches. With none, the newest draft is not kept either.
	CacheBytes int64
	// Evidence is the age at which a pruned run goes altogether, or 0 for never.
	Evidence time.Duration
}

// PolicyOf completes the operator's settings with the defaults.
func PolicyOf(settings home.Retention) Policy {
	return Policy{Runs: cmp.Or(settings.Runs, 50), Loops: 10, Projects: 4, CacheBytes: int64(cmp.Or(settings.CacheGiB, 10)) << 30}
}

// InUse holds the IDs of the runs and loops that are in progress or waiting for a worker, and of their commits.
type InUse map[string]bool

// A Pruner applies a policy to one installation, at one moment.
type Pruner struct {
	Policy
	Store    *store.Store
	Clusters *provision.Clusters
	InUse    InUse
	Now      time.Time
}

// Freed is what a pruning removed. The sizes are in bytes.
type Freed struct {
	// Runs have lost their details, or have gone.
	Runs []store.Claim
	// Records are the files of runs, attempts and loops.
	Records, Drafts, Images, Tools int64
	// Evicted counts the images that left the warm node.
	Evicted int
}

// AfterRun removes what each run adds to. It is cheap enough to follow every one.
func (p Pruner) AfterRun(ctx context.Context) (freed Freed, err error) {
	lock, err := filelock.AcquireDir(ctx, p.Store.Home.Dir)
	if err != nil {
		return freed, err
	}
	defer func() { _ = lock.Close() }()
	whole, err := p.Store.Ended(false)
	if err != nil {
		return freed, err
	}
	var errs [6]error
	var loops, attempts int64
	freed.Evicted, errs[0] = p.Clusters.Evict(ctx, p.Projects)
	freed.Images, errs[1] = image.Prune(p.CacheBytes, p.Now)
	freed.Drafts, errs[2] = p.drafts(ctx, whole)
	freed.Runs, freed.Records, errs[3] = p.runs(whole)
	loops, errs[4] = p.loops()
	if len(freed.Runs) > 0 {
		attempts, errs[5] = p.Store.PruneAttempts(p.Now.Add(-judge.Remembered))
	}
	freed.Records += loops + attempts
	return freed, errors.Join(errs[:]...)
}

// All also weighs the caches of the commands' tools, which hold very many files.
func (p Pruner) All(ctx context.Context) (Freed, error) {
	freed, err := p.AfterRun(ctx)
	tools, toolsErr := sandbox.Prune(p.CacheBytes, p.Now)
	freed.Tools = tools
	return freed, errors.Join(err, toolsErr)
}

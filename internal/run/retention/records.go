package retention

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/run/recovery"
	"github.com/shakedown/shakedown/internal/run/store"
)

const (
	// claiming covers the moment in which a new run has its directory, and is not yet marked as unfinished.
	claiming = time.Minute
	// draftLasts is how long a draft stays that no run has taken, and the newest one.
	draftLasts = 24 * time.Hour
	// undeliveredLasts is how long a loop stays whose store has the only copy of an agent's work.
	undeliveredLasts = 30 * 24 * time.Hour
)

// runs takes the finished runs that are still whole, newest first.
func (p Pruner) runs(whole []*store.Run) (pruned []store.Claim, freed int64, err error) {
	for _, run := range whole[min(len(whole), p.Runs):] {
		if p.InUse[run.Run] || !run.HasEvidence() && p.Now.Sub(run.Started) < claiming {
			continue
		}
		before := disk.Size(run.Path())
		err = errors.Join(err, run.Prune(unrestored(run)))
		pruned, freed = append(pruned, run.Claim), freed+before-disk.Size(run.Path())
	}
	if p.Evidence == 0 {
		return pruned, freed, err
	}
	bare, listErr := p.Store.Ended(true)
	for _, run := range bare {
		if p.Now.Sub(run.Started) > p.Evidence && !unrestored(run) {
			if freed += disk.Size(run.Path()); !slices.ContainsFunc(pruned, func(c store.Claim) bool { return c.Run == run.Run }) {
				pruned = append(pruned, run.Claim)
			}
			err = errors.Join(err, os.RemoveAll(run.Path()))
		}
	}
	return pruned, freed, errors.Join(err, listErr)
}

// unrestored is true of a run that was discarded with a fault's journal unfinished, or unreadable.
func unrestored(run *store.Run) bool {
	pending, err := recovery.Pending(run)
	return len(pending) > 0 || err != nil
}

// drafts spares one that was taken after its last run began, since its command may not have reached Temporal yet.
func (p Pruner) drafts(ctx context.Context, ended []*store.Run) (freed int64, err error) {
	dir, going := store.Drafts(p.Store.Home), false
	err = git.PruneDrafts(ctx, dir, func(draft git.Draft) bool {
		ran := slices.ContainsFunc(ended, func(r *store.Run) bool { return r.Request.Commit == draft.Commit && r.Started.After(draft.Taken) })
		spent := !p.InUse[draft.Commit] && (p.Now.Sub(draft.Taken) > draftLasts || ran && (!draft.Newest || p.CacheBytes == 0))
		if spent && !going {
			freed, going = disk.Size(dir), true
		}
		return spent
	})
	if going {
		freed -= disk.Size(dir)
	}
	return freed, err
}

func (p Pruner) loops() (freed int64, err error) {
	type loop struct {
		id    string
		began time.Time
	}
	var loops []loop
	requests, _ := fs.Glob(os.DirFS(p.Store.Home.Dir), "loops/*/request.json")
	for _, request := range requests {
		if info, err := os.Stat(p.Store.Home.Path(request)); err == nil {
			loops = append(loops, loop{path.Base(path.Dir(request)), info.ModTime()})
		}
	}
	slices.SortFunc(loops, func(a, b loop) int { return b.began.Compare(a.began) })
	for _, l := range loops[min(len(loops), p.Loops):] {
		_, undelivered := os.Stat(p.Store.DeliveredMark(l.id))
		if dir := p.Store.Home.Path("loops", l.id); !p.InUse[l.id] && (undelivered == nil || p.Now.Sub(l.began) > undeliveredLasts) {
			freed += disk.Size(dir)
			err = errors.Join(err, git.RemoveClone(dir))
		}
	}
	return freed, err
}

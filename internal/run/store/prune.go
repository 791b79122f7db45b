package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// prunedMark is in the directory of a run that has only its evidence left.
const prunedMark = "pruned"

// Pruned reports whether the run's logs, traffic and reports have been removed.
func (r *Run) Pruned() bool { return exists(r.Path(prunedMark)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Ended lists the finished runs that have been pruned, or those that have not, newest first. One whose evidence came from
// another machine has no claim, and is dated by that evidence.
func (s *Store) Ended(pruned bool) (runs []*Run, _ error) {
	ids, err := list(s.Home.Path("runs"))
	for _, id := range ids {
		run := &Run{Claim: Claim{Run: id}, Store: s, dir: s.Home.Path("runs", id)}
		if run.Pruned() != pruned || !s.Finished(id) {
			continue
		}
		if claim, found, _ := s.claim(id).Load(); found && claim.Run == id {
			run.Claim = claim
		} else if info, err := os.Stat(run.Path(EvidenceFile)); err == nil {
			run.Started = info.ModTime()
		} else {
			continue // whatever this is, it is not known to be ours
		}
		runs = append(runs, run)
	}
	slices.SortFunc(runs, func(a, b *Run) int { return b.Started.Compare(a.Started) })
	return runs, err
}

// HasEvidence reports whether the run was signed.
func (r *Run) HasEvidence() bool { return exists(r.Path(EvidenceFile)) }

// Prune leaves the evidence and what it takes to list, verify and repeat it, and the journals if asked.
// Of a run that has neither, it leaves nothing.
func (r *Run) Prune(keepJournals bool) error {
	if !r.HasEvidence() && !keepJournals {
		return os.RemoveAll(r.dir)
	}
	names, err := list(r.dir)
	for _, name := range names {
		if !slices.Contains([]string{claimFile, EvidenceFile, "signer.pub", "scenarios"}, name) && (name != "journals" || !keepJournals) {
			err = errors.Join(err, os.RemoveAll(r.Path(name)))
		}
	}
	if err != nil {
		return err
	}
	return disk.Write(r.Path(prunedMark), nil)
}

// PruneAttempts removes the notes of pruned runs that no later verdict can depend on: a draft's at once, and others
// once they have no part in a streak. A failure counts against its tree for good, so like evidence its note stays.
func (s *Store) PruneAttempts(streaksSince time.Time) (freed int64, _ error) {
	notes, err := fs.Glob(os.DirFS(s.Home.Dir), "attempts/*/*.json")
	for _, note := range notes {
		path := s.Home.Path(note)
		a, _, unreadable := File[attempt](path).Load()
		whole := exists(s.Home.Path("runs", a.Run)) && !exists(s.Home.Path("runs", a.Run, prunedMark))
		if unreadable != nil || whole || a.failed() || !a.Draft && a.Ended.After(streaksSince) {
			continue
		}
		freed += disk.Size(path)
		err = errors.Join(err, os.Remove(path))
		_ = os.Remove(filepath.Dir(path)) // it goes only with its last note
	}
	return freed, err
}

func (a attempt) failed() bool {
	return a.Verdict == verdict.Failed || slices.Contains(slices.Collect(maps.Values(a.Experiments)), verdict.Failed)
}

package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/host/filelock"
)

const draftRefs = "refs/drafts"

// A Draft is a commit that Snapshot made, and when it last did.
type Draft struct {
	Commit string
	Taken  time.Time
	// Newest marks the one whose files the next snapshot is likely to share.
	Newest bool
}

// PruneDrafts removes from a store of snapshots those that are spent, with the files that no other has.
func PruneDrafts(ctx context.Context, store string, spent func(Draft) bool) error {
	lock, err := filelock.AcquireDir(ctx, store)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	git := command{dir: store, env: []string{"GIT_DIR=" + store}}
	listed, err := git.run(ctx, "for-each-ref", "--format=%(objectname)", draftRefs)
	var drafts []Draft
	for commit := range strings.FieldsSeq(listed) {
		drafts = append(drafts, Draft{Commit: commit})
		if info, err := os.Stat(filepath.Join(store, draftRefs, commit)); err == nil {
			drafts[len(drafts)-1].Taken = info.ModTime()
		}
	}
	slices.SortFunc(drafts, func(a, b Draft) int { return b.Taken.Compare(a.Taken) })
	for i, draft := range drafts {
		if draft.Newest = i == 0; spent(draft) {
			git.stdin += "delete " + draftRefs + "/" + draft.Commit + "\n"
		}
	}
	if git.stdin == "" {
		return err
	}
	if _, err := git.run(ctx, "update-ref", "--stdin"); err != nil {
		return err
	}
	// Snapshots are never packed, and the lock keeps out one that has written files and no ref yet.
	_, err = git.run(ctx, "prune", "--expire=now")
	return err
}

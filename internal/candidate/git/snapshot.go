package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/shakedown/shakedown/internal/host/filelock"
)

// Snapshot commits a working tree to a store of our own, leaving out what git ignores. The same files
// give the same commit, so a draft can be resumed like any other run.
func Snapshot(ctx context.Context, tree, store string) (commit string, err error) {
	if err := os.MkdirAll(store, 0o700); err != nil {
		return "", err
	}
	// Git fails at once where another git holds the store's config or a ref.
	lock, err := filelock.AcquireDir(ctx, store)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if _, err := in(store).run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(store, "index-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	ours := command{dir: tree, env: []string{
		"GIT_DIR=" + store, "GIT_WORK_TREE=" + tree, "GIT_INDEX_FILE=" + filepath.Join(scratch, "index"),
		"GIT_AUTHOR_NAME=Shakedown", "GIT_AUTHOR_EMAIL=", "GIT_AUTHOR_DATE=2000-01-01T00:00:00Z",
		"GIT_COMMITTER_NAME=Shakedown", "GIT_COMMITTER_EMAIL=", "GIT_COMMITTER_DATE=2000-01-01T00:00:00Z",
	}}
	// Prefer the tree's own repository, which knows what is tracked and what is ignored.
	list := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	files, err := in(tree).run(ctx, list...)
	if err != nil {
		if files, err = ours.run(ctx, list...); err != nil {
			return "", err
		}
	}
	adding := ours
	// An unfetched submodule is an empty directory, so its entry is copied from the tree's own index.
	if links, _ := gitlinks(ctx, tree); len(links) > 0 {
		adding.stdin = strings.Join(links, "\x00") + "\x00"
		if _, err := adding.run(ctx, "update-index", "-z", "--index-info"); err != nil {
			return "", err
		}
	}
	adding.stdin = files
	if _, err := adding.run(ctx, "update-index", "--add", "--remove", "-z", "--stdin"); err != nil {
		return "", err
	}
	id, err := ours.run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	if commit, err = ours.run(ctx, "commit-tree", "--no-gpg-sign", "-m", "Draft of the working tree", id); err != nil {
		return "", err
	}
	_, err = ours.run(ctx, "update-ref", "refs/drafts/"+commit, commit)
	return commit, err
}

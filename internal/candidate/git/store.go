package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Store is a bare repository that Shakedown owns. It collects commits from clones that an untrusted agent has edited.
type Store struct{ Dir string }

// deepen fetches enough history for `git log` to be useful, without the cost of all of it.
const deepen = "--deepen=50"

// Fill makes the store, and copies one commit into it.
func (s Store) Fill(ctx context.Context, from, commit string) (subject string, err error) {
	if err := recreate(ctx, s.Dir, true); err != nil {
		return "", err
	}
	git := in(s.Dir)
	if _, err := fetch(ctx, git, from, commit); err != nil {
		return "", err
	}
	// History is optional, and some servers refuse to fetch it by ID.
	_, _ = git.run(ctx, "fetch", "--quiet", "--no-tags", deepen, "--", from, commit)
	if _, err := git.run(ctx, "update-ref", "refs/base", commit); err != nil {
		return "", err
	}
	return git.run(ctx, "log", "-1", "--no-show-signature", "--format=%s", commit)
}

// Clone replaces a directory with a commit and its recent history. It has no remote to push to.
func (s Store) Clone(ctx context.Context, commit, dir string) error {
	if err := RemoveClone(dir); err != nil {
		return err
	}
	if _, err := Checkout(ctx, s.Dir, commit, dir); err != nil {
		return err
	}
	_, err := in(dir).run(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", deepen, "--", s.Dir, commit)
	return err
}

// Capture commits a clone's files to a branch, as a child of parent. It returns the zero Commit if nothing changed. The
// clone is untrusted, so its own .git is deleted without being read.
func (s Store) Capture(ctx context.Context, clone, parent, branch, message string) (Commit, error) {
	if err := sanitizeClone(clone); err != nil {
		return Commit{}, err
	}
	git, remove, err := s.committer(clone)
	if err != nil {
		return Commit{}, err
	}
	defer remove()
	commit, err := git.commit(ctx, parent, message, "add", "--all")
	if err == nil && commit.ID != "" {
		_, err = git.run(ctx, "update-ref", "refs/heads/"+branch, commit.ID)
	}
	return commit, err
}

// committer is git on the store, with an index of its own and none of the user's settings.
func (s Store) committer(tree string) (_ command, remove func(), _ error) {
	scratch, err := os.MkdirTemp(s.Dir, "index-")
	return command{dir: tree, env: []string{
		"GIT_DIR=" + s.Dir, "GIT_WORK_TREE=" + tree, "GIT_INDEX_FILE=" + filepath.Join(scratch, "index"),
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "XDG_CONFIG_HOME=" + scratch,
		"GIT_AUTHOR_NAME=Coding agent", "GIT_AUTHOR_EMAIL=agent@shakedown.invalid",
		"GIT_COMMITTER_NAME=Shakedown", "GIT_COMMITTER_EMAIL=shakedown@shakedown.invalid",
	}}, func() { _ = os.RemoveAll(scratch) }, err
}

// commit makes a child of parent from what one git command does to its index. It is zero if that changed nothing.
func (c command) commit(ctx context.Context, parent, message string, change ...string) (_ Commit, err error) {
	var tree string
	for _, args := range [][]string{{"read-tree", parent}, change, {"write-tree"}} {
		if tree, err = c.run(ctx, args...); err != nil {
			return Commit{}, err
		}
	}
	if before, err := c.run(ctx, "rev-parse", parent+"^{tree}"); err != nil || before == tree {
		return Commit{}, err
	}
	id, err := c.run(ctx, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)
	subject, _, _ := strings.Cut(message, "\n")
	return Commit{ID: id, Tree: tree, Subject: subject}, err
}

// sanitizeClone deletes every .git entry and special file. Otherwise git would obey the settings of a nested repository,
// follow a .git file to any repository on the machine, or block on a named pipe.
func sanitizeClone(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var unsafe []string
	err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if strings.EqualFold(entry.Name(), ".git") || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			unsafe = append(unsafe, path)
		}
		if entry.IsDir() {
			// The agent may have made the directory unreadable. If this fails, the walk reports the error.
			_ = root.Chmod(path, 0o755)
		}
		return nil
	})
	for _, path := range unsafe {
		err = errors.Join(err, root.RemoveAll(path))
	}
	return err
}

// RemoveClone removes a clone, whatever permissions were left in it.
func RemoveClone(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	return errors.Join(sanitizeClone(dir), os.RemoveAll(dir))
}

// Deliver adds the branch to a local repository. It moves no other ref, and touches neither index nor files.
func (s Store) Deliver(ctx context.Context, branch, repository string) error {
	ref := "refs/heads/" + branch
	_, err := in(repository).run(ctx, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head",
		"--no-recurse-submodules", "--no-auto-gc", "--", s.Dir, ref+":"+ref)
	return err
}

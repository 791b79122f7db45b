// Package git reads commits with the git program, and never changes the user's branch or working tree.
package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/host/filelock"
)

// A command is one call of git.
type command struct {
	dir   string
	env   []string
	stdin string
	// anyOwner lets git read a repository that belongs to another user. It is only for commands that run no helper.
	anyOwner bool
}

var credentials = regexp.MustCompile(`://[^/@\s]*@`)

func (c command) run(ctx context.Context, args ...string) (string, error) {
	// These settings stop git from converting files and from running hooks or helpers.
	safeConfig := []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.autocrlf=false", "-c", "protocol.ext.allow=never", "-c", "gc.auto=0"}
	if c.anyOwner {
		safeConfig = append(safeConfig, "-c", "safe.directory="+c.dir)
	}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(safeConfig, args)...)
	// Inside a git hook, these would point every command at the hook's repository.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
	})
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env = c.dir, slices.Concat(inherited, []string{"GIT_TERMINAL_PROMPT=0"}, c.env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, credentials.ReplaceAllString(firstLine, "://"))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

func in(dir string) command { return command{dir: dir} }

// Snapshot commits a working tree to a store of our own, leaving out what git ignores. A submodule's files become
// ordinary ones. The same files give the same commit, so a draft can be resumed like any other run.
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
	lister := ours
	var submodules []Submodule
	if _, err := os.Lstat(filepath.Join(tree, ".git")); err == nil {
		lister = in(tree)
		if submodules, err = Submodules(ctx, tree); err != nil {
			return "", err
		}
	}
	files, err := draftFiles(ctx, lister, submodules)
	if err != nil {
		return "", err
	}
	for _, s := range submodules {
		if !s.missing() {
			continue
		}
		// It keeps its entry, so that the run is refused for it.
		if _, err := ours.run(ctx, "update-index", "--add", "--cacheinfo", gitlinkMode, s.Commit, s.Path); err != nil {
			return "", err
		}
	}
	adding := ours
	adding.stdin = strings.Join(files, "\x00")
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
	if _, err = ours.run(ctx, "update-ref", draftRefs+"/"+commit, commit); err != nil {
		return "", err
	}
	// Git leaves alone a ref that it has already, and this is how PruneDrafts knows its age.
	_ = os.Chtimes(filepath.Join(store, draftRefs, commit), time.Time{}, time.Now())
	return commit, nil
}

// draftFiles lists the files of a working tree and of its filled submodules, except those that git ignores.
func draftFiles(ctx context.Context, tree command, submodules []Submodule) ([]string, error) {
	unignored := []string{"--cached", "--others", "--exclude-standard"}
	files, err := listFiles(ctx, tree, unignored...)
	if err != nil {
		return nil, err
	}
	for _, s := range submodules {
		files = slices.DeleteFunc(files, func(name string) bool { return name == s.Path })
		if !s.Filled {
			continue
		}
		inner, err := listFiles(ctx, in(filepath.Join(tree.dir, s.Path)), unignored...)
		if err != nil {
			return nil, err
		}
		for _, name := range inner {
			files = append(files, s.Path+"/"+name)
		}
	}
	return files, nil
}

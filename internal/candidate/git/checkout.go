package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/shakedown/shakedown/internal/host/disk"
)

// A Commit is one revision.
type Commit struct {
	ID      string `json:"id"`
	Tree    string `json:"tree"`
	Subject string `json:"subject"`
}

// A Location is a repository, and the project's directory inside it.
type Location struct {
	// URL is an absolute path for a local repository.
	URL string `json:"url"`
	Dir string `json:"dir,omitempty"`
}

// IsLocal reports whether the repository is a directory on this machine.
func (l Location) IsLocal() bool { return filepath.IsAbs(l.URL) }

// ErrNoRepository means that a directory is not under git.
var ErrNoRepository = errors.New("is not in a git repository; commit it first, or try it with --draft")

// Locate resolves a path or a URL. With ErrNoRepository, it still returns the directory's location.
func Locate(ctx context.Context, repository string) (Location, error) {
	if info, err := os.Stat(repository); err != nil || !info.IsDir() {
		return locateRemote(repository)
	}
	dir, err := filepath.Abs(repository)
	if err != nil {
		return Location{}, err
	}
	if bare, _ := in(dir).run(ctx, "rev-parse", "--is-bare-repository"); bare == "true" {
		return Location{URL: dir}, nil
	}
	answer, err := in(dir).run(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return Location{URL: dir}, fmt.Errorf("%s %w", repository, ErrNoRepository)
	}
	top, prefix, _ := strings.Cut(answer, "\n")
	return Location{URL: top, Dir: strings.TrimSuffix(prefix, "/")}, err
}

func locateRemote(repository string) (Location, error) {
	if !strings.Contains(repository, ":") || strings.HasPrefix(repository, "-") {
		return Location{}, fmt.Errorf("%s is neither a directory nor a git URL", repository)
	}
	// The URL is stored in workflow history, so it must not hold credentials.
	if u, err := url.Parse(repository); credentials.MatchString(repository) && (err != nil || strings.HasPrefix(u.Scheme, "http")) {
		return Location{}, errors.New("the repository's URL holds credentials; leave them out, and give them to a git credential helper")
	}
	return Location{URL: repository}, nil
}

// Checkout replaces the contents of dir with one revision, without history or a remote. It fills the submodules that
// from has at hand.
func Checkout(ctx context.Context, from, revision, dir string) (Commit, error) {
	if err := recreate(ctx, dir, false); err != nil {
		return Commit{}, err
	}
	if strings.HasPrefix(revision, "-") || strings.ContainsAny(revision, ": ") {
		return Commit{}, fmt.Errorf("%q is not a revision", revision)
	}
	git := in(dir)
	id, err := fetch(ctx, git, from, revision)
	if err != nil {
		return Commit{}, err
	}
	if _, err := git.run(ctx, "checkout", "--quiet", "--detach", id); err != nil {
		return Commit{}, err
	}
	// FETCH_HEAD names the source repository, which the candidate's commands should not learn.
	_ = os.Remove(filepath.Join(dir, ".git", "FETCH_HEAD"))
	if err := fillSubmodules(ctx, from, dir); err != nil {
		return Commit{}, err
	}
	answer, err := git.run(ctx, "log", "-1", "--no-show-signature", "--format=%T %s", id)
	tree, subject, _ := strings.Cut(answer, " ")
	return Commit{ID: id, Tree: tree, Subject: subject}, err
}

// recreate replaces dir with an empty repository. Starting afresh also clears the locks of a git that was killed.
func recreate(ctx context.Context, dir string, bare bool) error {
	gitDir, mode, args := filepath.Join(dir, ".git"), os.FileMode(0o755), []string{"init", "--quiet", "--template="}
	if bare {
		gitDir, mode, args = dir, 0o700, append(args, "--bare")
	}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, mode)); err != nil {
		return err
	}
	if _, err := in(dir).run(ctx, args...); err != nil {
		return err
	}
	// This overrides a commit's .gitattributes, which could run any filter that the user has configured.
	return disk.Publish(filepath.Join(gitDir, "info", "attributes"), []byte("* -filter\n"))
}

func fetch(ctx context.Context, git command, from, revision string) (id string, err error) {
	if filepath.IsAbs(from) {
		if revision, err = resolve(ctx, in(from), revision); err != nil {
			return "", err
		}
	}
	// A pack that is kept is copied to the next checkout as it is, where loose files would be compressed again.
	if _, err := git.run(ctx, "fetch", "--quiet", "--keep", "--depth=1", "--no-tags", "--", from, revision); err == nil {
		return resolve(ctx, git, "FETCH_HEAD")
	}
	// Servers do not fetch by abbreviated ID, and some refuse full IDs too, so fetch every branch instead.
	if _, err := git.run(ctx, "fetch", "--quiet", "--tags", "--update-head-ok", "--", from, "+refs/heads/*:refs/heads/*"); err != nil {
		return "", err
	}
	return resolve(ctx, git, revision)
}

func resolve(ctx context.Context, git command, revision string) (string, error) {
	id, err := git.run(ctx, "rev-parse", "--verify", "--quiet", revision+"^{commit}")
	if err != nil && ctx.Err() == nil {
		return "", fmt.Errorf("the repository has no commit %q", revision)
	}
	return id, err
}

// Dirty reports whether a working tree differs from its commit.
func Dirty(ctx context.Context, dir string) (bool, error) {
	changes, err := in(dir).run(ctx, "--no-optional-locks", "status", "--porcelain", "--", ".")
	return changes != "", err
}

// Ignored lists what git ignores in a working tree. It names a wholly ignored directory once.
func Ignored(ctx context.Context, tree string) ([]string, error) {
	return listFiles(ctx, command{dir: tree, anyOwner: true}, "--others", "--ignored", "--exclude-standard", "--directory")
}

func listFiles(ctx context.Context, git command, flags ...string) ([]string, error) {
	listed, err := git.run(ctx, append([]string{"ls-files", "-z"}, flags...)...)
	return strings.FieldsFunc(listed, func(r rune) bool { return r == 0 }), err
}

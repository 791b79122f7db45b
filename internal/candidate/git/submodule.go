package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Submodule is an entry of the index that pins a commit of another repository.
type Submodule struct {
	Path, Commit string
	// Unwanted is true with `update = none`. Such a submodule stays empty, as after `git clone --recurse-submodules`.
	Unwanted bool
	// Filled is true if it is wanted, and the working tree holds a clone of it.
	Filled bool
}

// Submodules lists those of a working tree, and the ones inside those that are filled.
func Submodules(ctx context.Context, tree string) (all []Submodule, err error) {
	git := command{dir: tree, anyOwner: true}
	entries, err := listFiles(ctx, git, "--stage")
	entries = slices.DeleteFunc(entries, func(entry string) bool { return !strings.HasPrefix(entry, gitlinkMode+" ") })
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	unwanted := neverUpdated(ctx, git)
	for _, entry := range entries {
		staged, path, _ := strings.Cut(entry, "\t")
		s := Submodule{Path: path, Commit: strings.Fields(staged)[1], Unwanted: slices.Contains(unwanted, path)}
		s.Filled = s.filledIn(tree)
		all = append(all, s)
		if !s.Filled {
			continue
		}
		nested, err := Submodules(ctx, filepath.Join(tree, path))
		if err != nil {
			return nil, err
		}
		for _, inner := range nested {
			inner.Path = path + "/" + inner.Path
			all = append(all, inner)
		}
	}
	return all, nil
}

const gitlinkMode = "160000"

func neverUpdated(ctx context.Context, git command) (paths []string) {
	// If .gitmodules is missing or malformed, every submodule is wanted.
	listed, _ := git.run(ctx, "config", "-z", "--no-includes", "--file", ".gitmodules", "--list")
	settings := map[string]string{}
	for entry := range strings.SplitSeq(listed, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	for key, value := range settings {
		if submodule, found := strings.CutSuffix(key, ".update"); found && value == "none" {
			paths = append(paths, settings[submodule+".path"])
		}
	}
	return paths
}

func (s Submodule) missing() bool { return !s.Filled && !s.Unwanted }

func (s Submodule) filledIn(tree string) bool {
	_, err := os.Lstat(filepath.Join(tree, s.Path, ".git"))
	return err == nil && !s.Unwanted && s.liesIn(tree)
}

// liesIn is false if the path is missing or passes through a symlink, which a commit could aim anywhere.
func (s Submodule) liesIn(tree string) bool {
	top, _ := filepath.EvalSymlinks(tree)
	dir, err := filepath.EvalSymlinks(filepath.Join(tree, s.Path))
	return err == nil && dir == filepath.Join(top, s.Path)
}

// fillSubmodules takes each pinned commit from the clone that a local working tree holds. It never follows a
// submodule's URL: that comes from the commit, and git would send the worker's credentials there.
func fillSubmodules(ctx context.Context, from, checkout string) error {
	if !filepath.IsAbs(from) {
		return nil
	}
	submodules, err := Submodules(ctx, checkout)
	if err != nil {
		return err
	}
	for _, s := range submodules {
		if !s.filledIn(from) || !s.liesIn(checkout) {
			continue
		}
		clone := filepath.Join(from, s.Path)
		if _, err := resolve(ctx, in(clone), s.Commit); err != nil {
			continue
		}
		if _, err := Checkout(ctx, clone, s.Commit, filepath.Join(checkout, s.Path)); err != nil {
			return err
		}
	}
	return nil
}

// RequireSubmodules returns a finding if a submodule that the checkout wants was left empty.
func RequireSubmodules(ctx context.Context, checkout string) error {
	submodules, err := Submodules(ctx, checkout)
	for _, s := range submodules {
		if s.missing() {
			return verdict.Found(verdict.SubmoduleRefused, "%.200q is a git submodule, and the repository holds no clone of it with commit %.12s", s.Path, s.Commit)
		}
	}
	return err
}

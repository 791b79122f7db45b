// Package worktree reads a project as a clean checkout would have it: no file outside the repository or ignored by git.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/shakedown/shakedown/internal/candidate/git"
)

// A Tree reads a project's files by slash-separated names relative to its root. Its errors give a cause and a remedy.
type Tree struct {
	// Root is absolute, with no symlinks.
	Root string
	// top is the enclosing git repository, or else Root.
	top string
	// ignored and submodules hold absolute paths.
	ignored, submodules map[string]bool
}

// Open finds the repository around root, and asks git what it ignores.
func Open(ctx context.Context, root string) (*Tree, error) {
	root, err := filepath.Abs(root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	alone := &Tree{Root: root, top: root}
	top := root
	for !isRepository(top) {
		if top == filepath.Dir(top) {
			return alone, nil
		}
		top = filepath.Dir(top)
	}
	t := &Tree{Root: root, top: top, ignored: map[string]bool{}, submodules: map[string]bool{}}
	if err := t.survey(ctx); err != nil {
		return nil, err
	}
	if t.ignores(root) {
		return alone, nil // it merely lies inside another's working tree
	}
	return t, nil
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// survey notes the repository's submodules, and what git ignores in it and in them.
func (t *Tree) survey(ctx context.Context) error {
	submodules, err := git.Submodules(ctx, t.top)
	if err != nil {
		return fmt.Errorf("ask git for the submodules of %s: %w", t.top, err)
	}
	for _, s := range submodules {
		if s.Filled {
			t.submodules[filepath.Join(t.top, s.Path)] = true
		}
	}
	for _, repository := range append(slices.Collect(maps.Keys(t.submodules)), t.top) {
		ignored, err := git.Ignored(ctx, repository)
		if err != nil {
			return fmt.Errorf("ask git what it ignores in %s: %w", repository, err)
		}
		for _, name := range ignored {
			t.ignored[filepath.Join(repository, name)] = true
		}
	}
	return nil
}

func (t *Tree) ignores(full string) bool {
	for ; len(full) > len(t.top); full = filepath.Dir(full) {
		if t.ignored[full] || filepath.Base(full) == ".git" {
			return true
		}
	}
	return false
}

func (t *Tree) holds(full string) bool {
	inner, err := filepath.Rel(t.top, full)
	return err == nil && filepath.IsLocal(inner)
}

// Name converts an absolute path to a name relative to the root.
func (t *Tree) Name(full string) string {
	name, err := filepath.Rel(t.Root, full)
	if err != nil {
		return full
	}
	return filepath.ToSlash(name)
}

// checkInside returns an error if the name points outside the repository. It does not follow symlinks.
func (t *Tree) checkInside(name string) error {
	if filepath.IsAbs(name) || !t.holds(filepath.Join(t.Root, name)) {
		return fmt.Errorf("%q leaves the repository; write a path inside it, relative to the project's root", name)
	}
	return nil
}

// ErrMissing is wrapped by the error for a name that a clean checkout would not have.
var ErrMissing = errors.New("does not exist")

// Resolve returns the absolute path of something that exists, with its symlinks followed.
func (t *Tree) Resolve(name string) (string, error) {
	if err := t.checkInside(name); err != nil {
		return "", err
	}
	written := filepath.Join(t.Root, name)
	full, err := filepath.EvalSymlinks(written)
	switch {
	case (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) && strings.Contains(name, `\`):
		return "", fmt.Errorf("%q %w; write paths with forward slashes", name, ErrMissing)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return "", fmt.Errorf("%q %w; check the path, which is relative to the project's root", name, ErrMissing)
	case err != nil:
		return "", fmt.Errorf("%q cannot be followed (%w); mend its permissions or its symlinks", name, err)
	case !t.holds(full):
		return "", fmt.Errorf("%q leaves the repository through a symlink; put the file itself there", name)
	case t.ignores(written) || t.ignores(full):
		return "", fmt.Errorf("%q %w in a clean checkout, since git ignores it; commit it", name, ErrMissing)
	}
	return full, nil
}

// IsDir reports whether the name leads to a directory.
func (t *Tree) IsDir(name string) bool {
	full, err := t.Resolve(name)
	if err != nil {
		return false
	}
	info, err := os.Stat(full)
	return err == nil && info.IsDir()
}

// Read returns a regular file of at most limit bytes.
func (t *Tree) Read(name string, limit int64) ([]byte, error) {
	full, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	// Opening a pipe would block.
	if info, err := os.Stat(full); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a regular file; name one", name)
	}
	file, err := os.Open(full)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err == nil && int64(len(content)) > limit {
		return nil, fmt.Errorf("%q is larger than the limit of %d KiB; split it or shorten it", name, limit>>10)
	}
	return content, err
}

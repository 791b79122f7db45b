package worktree

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const maxListed = 50_000

// An Entry is a file, or a symlink that has not been followed.
type Entry struct {
	Name string
	Mode fs.FileMode
}

// Files lists everything at or below a name, in order. It leaves out nested repositories that a checkout would not fill.
func (t *Tree) Files(name string) ([]Entry, error) {
	full, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	err = filepath.WalkDir(full, func(at string, entry fs.DirEntry, err error) error {
		skipped := t.ignores(at)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (skipped || at != full && isRepository(at) && !t.submodules[at]):
			return filepath.SkipDir
		case entry.IsDir() || skipped:
			return nil
		case len(entries) == maxListed:
			return fmt.Errorf("%q holds more than the limit of %d files; name a narrower path", name, maxListed)
		}
		info, err := entry.Info()
		if err == nil {
			entries = append(entries, Entry{Name: path.Join(name, filepath.ToSlash(strings.TrimPrefix(at, full))), Mode: info.Mode()})
		}
		return err
	})
	return entries, err
}

// Documents lists the YAML and JSON files below a directory, except hidden ones. Given a file, it returns that file.
func (t *Tree) Documents(name string) ([]string, error) {
	entries, err := t.Files(name)
	var names []string
	for _, entry := range entries {
		inner := strings.TrimPrefix("/"+entry.Name, "/"+path.Clean(name)+"/")
		switch hidden := strings.Contains("/"+inner, "/."); {
		case entry.Name == path.Clean(name):
			names = append(names, entry.Name)
		case hidden:
		case entry.Mode&fs.ModeSymlink != 0 && t.IsDir(entry.Name):
			return nil, fmt.Errorf("%q is a symlink to a directory; list that directory itself", entry.Name)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(entry.Name))):
			names = append(names, entry.Name)
		}
	}
	return names, err
}

// Glob matches as a shell does, with ** for any number of directories.
func (t *Tree) Glob(pattern string) ([]string, error) {
	if err := t.checkInside(pattern); err != nil {
		return nil, err
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("%q is not a pattern; close its brackets, or escape them with a backslash", pattern)
	}
	names := []string{"."}
	for part := range strings.SplitSeq(path.Clean(pattern), "/") {
		var next []string
		for _, dir := range names {
			next = append(next, t.match(dir, part)...)
		}
		names = slices.Compact(slices.Sorted(slices.Values(next)))
	}
	return names, nil
}

func (t *Tree) match(dir, part string) []string {
	if part == "." || part == ".." {
		return []string{path.Join(dir, part)}
	}
	full, err := t.Resolve(dir)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(full) // a file has none
	var names []string
	if part == "**" {
		names = append(names, dir)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch matches, _ := path.Match(part, entry.Name()); {
		case !matches && part != entry.Name(), t.ignores(filepath.Join(full, entry.Name())):
		case strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(part, "."):
		case part != "**":
			names = append(names, name)
		case entry.IsDir():
			names = append(names, t.match(name, part)...)
		}
	}
	return names
}

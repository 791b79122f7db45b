// Package programs provides the outside programs that Shakedown runs. It fetches them into a cache of its
// own, so it installs nothing system-wide and starts no service.
package programs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/host/filelock"
)

// completeMark is written last, so a fetch that was cut short is made again.
const completeMark = ".complete"

// CacheDir is Shakedown's cache: the directory shakedown in $SHAKEDOWN_CACHE, or else in the user's cache.
func CacheDir() (string, error) {
	base := os.Getenv("SHAKEDOWN_CACHE")
	if base == "" {
		var err error
		if base, err = os.UserCacheDir(); err != nil {
			return "", fmt.Errorf("find a cache directory (set SHAKEDOWN_CACHE): %w", err)
		}
	}
	return filepath.Abs(filepath.Join(base, "shakedown"))
}

// Names lists the programs that Path knows.
func Names() []string { return slices.Sorted(maps.Keys(catalog)) }

// A Status says where a program is, or how to get it.
type Status struct {
	Name string
	// Path is empty while the program is missing.
	Path string
	// Source names the package that holds the program.
	Source string
	// Fetchable is whether Path can get the program on this machine.
	Fetchable bool
	// Remedy says what to install, for a program that is missing and not fetchable.
	Remedy string
}

// Look finds a program without fetching anything. One on PATH counts only where ours cannot be fetched.
func Look(name string) (Status, error) {
	p, ok := catalog[name]
	if !ok {
		return Status{}, fmt.Errorf("unknown program %q; programs are %s", name, strings.Join(Names(), ", "))
	}
	cache, err := programsDir()
	if err != nil {
		return Status{}, err
	}
	obstacle := p.obstacle()
	status := Status{Name: name, Source: p.label, Fetchable: obstacle == ""}
	dir := filepath.Join(cache, p.dir)
	switch {
	case exists(filepath.Join(dir, completeMark)):
		status.Path = filepath.Join(dir, "bin", name)
	case !status.Fetchable:
		status.Path = installed(name)
		if status.Path == "" {
			status.Remedy = fmt.Sprintf("install %s and put %s on PATH; it cannot be fetched, since %s", p.install, name, obstacle)
		}
	}
	return status, nil
}

// Missing returns the status of each named program that is not here yet. It fetches nothing.
func Missing(names ...string) ([]Status, error) {
	var missing []Status
	for _, name := range names {
		status, err := Look(name)
		if err != nil {
			return nil, err
		}
		if status.Path == "" {
			missing = append(missing, status)
		}
	}
	return missing, nil
}

// Path returns the absolute path of a program. It fetches a missing one, and says so on progress, which may
// be nil. Several processes can call it at once.
func Path(ctx context.Context, name string, progress io.Writer) (string, error) {
	status, err := Look(name)
	if err != nil || status.Path != "" {
		return status.Path, err
	}
	if !status.Fetchable {
		return "", fmt.Errorf("%s is missing: %s", name, status.Remedy)
	}
	dir, err := fetch(ctx, catalog[name], progress)
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", status.Source, err)
	}
	return filepath.Join(dir, "bin", name), nil
}

func fetch(ctx context.Context, from source, progress io.Writer) (string, error) {
	cache, err := programsDir()
	if err != nil {
		return "", err
	}
	// Unprivileged sandboxes run programs from the cache, so it is not private like the lock's default.
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	// Each package manager has one lock, since its packages share an index.
	lock, err := filelock.Acquire(ctx, filepath.Join(cache, from.origin+".lock"))
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()

	dir := filepath.Join(cache, from.dir)
	if exists(filepath.Join(dir, completeMark)) {
		return dir, nil
	}
	if progress != nil {
		_, _ = fmt.Fprintf(progress, "fetching %s into %s\n", from.label, dir)
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := from.fetch(ctx, cache, dir); err != nil {
		return "", err
	}
	for name, p := range catalog {
		if p.dir == from.dir && !exists(filepath.Join(dir, "bin", name)) {
			return "", fmt.Errorf("the package holds no %s", name)
		}
	}
	return dir, os.WriteFile(filepath.Join(dir, completeMark), nil, 0o644)
}

func programsDir() (string, error) {
	cache, err := CacheDir()
	return filepath.Join(cache, "programs"), err
}

// installed looks on PATH, and then where distributions keep CNI plugins.
func installed(name string) string {
	for _, candidate := range []string{name, "/opt/cni/bin/" + name, "/usr/lib/cni/" + name, "/usr/libexec/cni/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// output runs a command, and puts the end of its standard error in the error.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		tail := bytes.TrimSpace(exit.Stderr[max(0, len(exit.Stderr)-1000):])
		return "", fmt.Errorf("%s: %w: %s", cmd.Args[0], err, tail)
	}
	return string(out), err
}

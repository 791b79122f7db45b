// Package standin makes images that stand in for the published ones that the examples use, on a machine with no registry.
// They reach a run as an operator's own would, through the directory of supplied images.
package standin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/host/filelock"
)

//go:embed scripts
var scripts embed.FS

// For names the scripts that each example needs.
var For = map[string][]string{"courier": {"postgres"}, "tally": {"python", "redis"}, "etcd": {"etcd"}}

// Dir is where the images of these very scripts go. It exists.
func Dir() (string, error) {
	cache, cacheErr := os.UserCacheDir()
	sum := sha256.New()
	err := fs.WalkDir(scripts, ".", func(name string, _ fs.DirEntry, err error) error {
		text, _ := scripts.ReadFile(name) // a directory has none
		sum.Write(text)
		return err
	})
	dir := filepath.Join(cache, "shakedown-tests", fmt.Sprintf("images-%.6x", sum.Sum(nil)))
	return dir, cmp.Or(cacheErr, err, os.MkdirAll(dir, 0o755))
}

// Supply makes those of the named images that Dir lacks.
func Supply(ctx context.Context, names ...string) error {
	dir, err := Dir()
	if err != nil {
		return err
	}
	lock, err := filelock.AcquireDir(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := os.CopyFS(dir, scripts); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, name := range names {
		image := filepath.Join(dir, name+".tar")
		if _, err := os.Stat(image); err == nil {
			continue
		}
		if output, err := exec.CommandContext(ctx, "bash", filepath.Join(dir, "scripts", name+".sh"), image+".partial").CombinedOutput(); err != nil {
			return fmt.Errorf("make the stand-in for %s: %w\n%s", name, err, output)
		}
		if err := os.Rename(image+".partial", image); err != nil {
			return err
		}
	}
	return nil
}

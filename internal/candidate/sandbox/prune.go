package sandbox

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// keepFor is how long a cache stays that no command has used.
const keepFor = 30 * 24 * time.Hour

// useCache keeps Prune from a cache, and dates its use. The lock is beside it, where no command can reach it.
func useCache(dir string) (release func(), err error) {
	if release, err = filelock.Share(dir + ".lock"); err == nil {
		_ = os.Chtimes(dir+".lock", time.Time{}, time.Now()) // at worst the cache goes early
	}
	return release, err
}

// Prune removes the caches that have not been used lately, and the oldest beyond a size. Only its tools know what
// belongs together in one, so it goes whole, and never while a command has it.
func Prune(size int64, now time.Time) (freed int64, _ error) {
	root, err := programs.CacheDir()
	if err != nil {
		return 0, err
	}
	type cache struct {
		dir  string
		used time.Time
	}
	var caches []cache
	names, _ := fs.Glob(os.DirFS(root), "sandbox/*/*")
	for _, name := range names {
		dir := filepath.Join(root, name)
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			if lock, err := os.Stat(dir + ".lock"); err == nil {
				info = lock
			}
			caches = append(caches, cache{dir, info.ModTime()})
		}
	}
	slices.SortFunc(caches, func(a, b cache) int { return b.used.Compare(a.used) })
	for _, c := range caches {
		if own := disk.Size(c.dir); (own > size || now.Sub(c.used) > keepFor) && removeUnused(c.dir, filepath.Join(root, "sandbox", "removed")) {
			freed += own
		} else {
			size -= own
		}
	}
	removeTree(filepath.Join(root, "sandbox", "removed"))
	return freed, nil
}

// removeUnused moves a cache into a bin, so that a crash cannot leave half of it for the next command.
func removeUnused(dir, bin string) bool {
	unlock, err := filelock.TryLock(dir + ".lock")
	if err != nil {
		return false
	}
	defer unlock()
	return os.MkdirAll(bin, 0o700) == nil && os.Rename(dir, filepath.Join(bin, rand.Text())) == nil
}

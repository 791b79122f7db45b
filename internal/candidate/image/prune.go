package image

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
)

const (
	// keepFor is how long something unused stays in the cache.
	keepFor = 7 * 24 * time.Hour
	// keepVersions is how many images of one repository stay. Every change to a program makes a new one.
	keepVersions = 8
	// justUsed covers the time between finding an image and holding it, or loading one that is not held.
	justUsed = time.Minute
)

// hold keeps a tarball from Prune for as long as the holder, a file, exists. The cache serves every installation on the
// machine, and a link needs no undoing: it dangles once its run has finished, or its home is gone.
func hold(tarball, holder string) error {
	err := os.Symlink(holder, fmt.Sprintf("%s.%.8x.hold", tarball, sha256.Sum256([]byte(holder))))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Prune removes what has not been used lately, and the oldest images beyond a size. It spares those that are held.
func Prune(size int64, now time.Time) (freed int64, _ error) {
	c, err := openCache("", "")
	if err != nil {
		return 0, err
	}
	entries, held, err := c.entries()
	versions := map[string]int{}
	for _, entry := range entries {
		path, unused := filepath.Join(c.dir, entry.Name()), now.Sub(entry.ModTime())
		goes := unused > keepFor
		if filepath.Ext(path) == ".tar" {
			family, _, _ := strings.Cut(entry.Name(), "-")
			versions[family]++
			goes = !held[entry.Name()] && (goes || versions[family] > keepVersions || entry.Size() > size && unused > justUsed)
			if !goes {
				size -= entry.Size()
			}
		}
		if goes {
			freed += disk.Size(path)
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	c.dropStaleRecords()
	return freed, err
}

// entries lists the cache, most recently used first, and removes the holds that have lapsed.
func (c cache) entries() (entries []fs.FileInfo, held map[string]bool, _ error) {
	listed, err := os.ReadDir(c.dir)
	held = map[string]bool{}
	for _, entry := range listed {
		path := filepath.Join(c.dir, entry.Name())
		info, err := os.Stat(path)
		switch tarball, _, _ := strings.Cut(entry.Name(), ".tar."); {
		case filepath.Ext(path) != ".hold" && err == nil:
			entries = append(entries, info)
		case filepath.Ext(path) != ".hold":
		case errors.Is(err, fs.ErrNotExist):
			_ = os.Remove(path)
		default:
			held[tarball+".tar"] = true
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return entries, held, err
}

// dropStaleRecords ignores errors, since find does without such a record anyway.
func (c cache) dropStaleRecords() {
	listed, _ := os.ReadDir(c.dir)
	for _, entry := range listed {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		var built Built
		if data, err := os.ReadFile(filepath.Join(c.dir, entry.Name())); err != nil || json.Unmarshal(data, &built) != nil {
			continue
		}
		if _, err := os.Stat(filepath.Join(c.dir, filepath.Base(built.Tarball))); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(filepath.Join(c.dir, entry.Name()))
		}
	}
}

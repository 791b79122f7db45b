package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// formatVersion names the cache's directory, so that versions never read each other's files.
const formatVersion = "v1"

// A cache is the machine's store of images, scoped to one repository and architecture. Tarballs are named by content,
// and small JSON records map build inputs to them. Both are written by atomic rename, so no lock is needed.
type cache struct {
	dir, repository, arch string
}

func openCache(repository, arch string) (cache, error) {
	root, err := programs.CacheDir()
	if err != nil {
		return cache{}, err
	}
	c := cache{dir: filepath.Join(root, "images", formatVersion), repository: repository, arch: arch}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return c, fmt.Errorf("make the image cache: %w", err)
	}
	return c, nil
}

// path derives an entry's file name from its key. The name begins alike for all of a repository and architecture.
func (c cache) path(suffix string, key ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.repository, c.arch, key))
	family := sha256.Sum256(fmt.Appendf(nil, "%q %q", c.repository, c.arch))
	return filepath.Join(c.dir, fmt.Sprintf("%x-%x%s", family[:4], sum[:16], suffix))
}

// find returns the image recorded under a key, and marks it as used.
func (c cache) find(key ...string) (Built, bool) {
	record := c.path(".json", key...)
	var built Built
	data, err := os.ReadFile(record)
	if err != nil || json.Unmarshal(data, &built) != nil {
		return Built{}, false
	}
	built.Tarball = filepath.Join(c.dir, filepath.Base(built.Tarball))
	return built, touch(built.Tarball) == nil && touch(record) == nil
}

// record saves the image under a key, for find.
func (c cache) record(built Built, key ...string) error {
	data, err := json.Marshal(built)
	if err != nil {
		return err
	}
	return disk.Write(c.path(".json", key...), data)
}

// store writes an image's tarball, and names it by its digest once it is complete.
func (c cache) store(ctx context.Context, from source) (Built, error) {
	file, err := os.CreateTemp(c.dir, "partial-")
	if err != nil {
		return Built{}, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	built := Built{Repository: c.repository}
	built.ID = digestOf(from.config).String()
	built.Reference = reference(c.repository, digestOf(from.config).Hex[:32])
	digest, err := writeTarball(ctx, file, from, built.Reference, c.arch)
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return Built{}, err
	}
	built.Digest, built.Tarball = digest.String(), c.path(".tar", digest.String())
	return built, os.Rename(file.Name(), built.Tarball)
}

// workspace makes a temporary directory for one build. If a crash leaves it behind, Prune removes it later.
func (c cache) workspace() (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp(c.dir, "partial-")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

func touch(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

var separators = regexp.MustCompile(`[^a-z0-9]+`)

// reference uses a registry host that does not exist, so a node that lacks the image cannot pull a different one.
func reference(repository, tag string) string {
	name := separators.ReplaceAllString(strings.ToLower(repository), "-")
	name = strings.Trim(name[max(0, len(name)-100):], "-")
	return "shakedown.local/" + cmp.Or(name, "image") + ":" + tag
}

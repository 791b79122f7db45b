// Package release opens, with today's program, the files that the first release stored. It needs no cluster.
package release

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shakedown/shakedown/test/harness"
)

const frozen = "testdata/v1"

// The frozen runs.
const (
	passed       = "till-735ccc3-97b543"
	failed       = "till-a77b75b-7cd289"
	inconclusive = "till-c683a85-673264"
	flaked       = "till-fb9efb0-609d37"
	retried      = "till-fb9efb0-64ecd0"
	unfinished   = "till-bee7f12-d87949"
)

// ended gives each ended run's verdict, and the exit code that goes with it.
var ended = map[string]struct {
	verdict string
	exit    int
}{passed: {"passed", 0}, failed: {"failed", 1}, inconclusive: {"inconclusive", 3}, flaked: {"failed", 1}, retried: {"passed", 0}}

// upgraded is a copy of the frozen installation, with today's program.
func upgraded(t *testing.T) *harness.Installation {
	t.Helper()
	i := harness.New(t)
	harness.Must(t, os.CopyFS(i.Dir, os.DirFS(filepath.Join(frozen, "home"))))
	// The unfinished run's cluster is long gone, so the harness need not start a Temporal to remove it.
	t.Cleanup(func() { _ = os.RemoveAll(i.Path("unfinished")) })
	return i
}

func till(t *testing.T) *harness.Repo { return harness.Copy(t, "test/release/"+frozen+"/project") }

func TestTheFilesAreAsTheReleaseLeftThem(t *testing.T) {
	var names []string
	files := os.DirFS(frozen)
	harness.Must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "README.md" {
			names = append(names, name)
		}
		return err
	}))
	slices.Sort(names)
	all := sha256.New()
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		harness.Must(t, err)
		fmt.Fprintf(all, "%x  %s\n", sha256.Sum256(content), name)
	}
	if fmt.Sprintf("%x", all.Sum(nil)) != "e81088af531b056af89b09f453853676ecd28e3d6a228b77ec37b859f2d18219" {
		t.Errorf("%s has changed; restore it with git, and mend the program instead", frozen)
	}
}

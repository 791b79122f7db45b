package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/native"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// releaseCommit is the first release.
const releaseCommit = "97637bbf436130e38e3cb659e767a2a4a929f7e3"

// buildRelease fetches the commit only if the clone is too shallow to have it. The program appears last,
// so an interrupted build is repeated.
const buildRelease = `set -e
git cat-file -e "$1" || git fetch --quiet origin "$1"
mkdir -p "$2"
git archive "$1" | tar -x -C "$2"
go -C "$2" build -buildvcs=false -ldflags '-s -w' -o bin/shakedown ./cmd/shakedown`

// Release returns the installation as the first release's program sees it, and that release's test
// application. The program is built once, and its source stays beside it, because it builds its rig from there.
func (i *Installation) Release(t testing.TB) (*Installation, *Repo) {
	t.Helper()
	source := releaseSource(t)
	released := *i
	released.program = filepath.Join(source, "bin", "shakedown")
	if _, err := os.Stat(released.program); err != nil {
		cmd := exec.Command("sh", "-c", buildRelease, "sh", releaseCommit, source)
		cmd.Dir = Root()
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("build the release: %v\n%s", err, output)
		}
	}
	// It would need micromamba to fetch these itself.
	for _, name := range append(native.Programs(), "temporal", "crun") {
		_, err := programs.Path(t.Context(), name, os.Stderr)
		Must(t, err)
	}
	// Its own test needs curl.
	script, err := os.ReadFile(filepath.Join(Root(), "test", "testdata", "relay", "e2e", "api.sh"))
	Must(t, err)
	return &released, CopyReleased(t, "test/testdata/relay", "baseline").Write("e2e/api.sh", string(script))
}

func releaseSource(t testing.TB) string {
	cache, err := os.UserCacheDir()
	Must(t, err)
	return filepath.Join(cache, "shakedown-tests", releaseCommit)
}

// CopyReleased is Copy for a directory of the first release. Call Release first.
func CopyReleased(t testing.TB, from string, scenarios ...string) *Repo {
	t.Helper()
	dir, err := filepath.Rel(Root(), filepath.Join(releaseSource(t), from))
	Must(t, err)
	return Copy(t, dir, scenarios...)
}

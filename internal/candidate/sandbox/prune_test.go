package sandbox

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shakedown/shakedown/internal/host/programs"
)

func TestTheOldestCachesGoWholeUnlessInUse(t *testing.T) {
	t.Setenv("SHAKEDOWN_CACHE", t.TempDir())
	root, err := programs.CacheDir()
	require.NoError(t, err)
	dir := func(name string) string { return filepath.Join(root, "sandbox", "none", name) }
	for age, name := range []string{"newest", "older", "busy"} {
		release, err := useCache(dir(name))
		require.NoError(t, err)
		if t.Cleanup(release); name != "busy" {
			release()
		}
		write(t, filepath.Join(dir(name), "module", "file"), "0123456789", 0o400)
		must(t, os.Chmod(filepath.Join(dir(name), "module"), 0o500), os.Chtimes(dir(name)+".lock", time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	defer removeTree(root)

	freed, err := Prune(15, time.Now())
	require.NoError(t, err)
	require.EqualValues(t, 10, freed)
	require.DirExists(t, dir("newest"))
	require.NoDirExists(t, dir("older"))

	_, err = Prune(1<<30, time.Now().Add(keepFor+time.Hour))
	require.NoError(t, err)
	require.NoDirExists(t, dir("newest"))
	require.FileExists(t, filepath.Join(dir("busy"), "module", "file"))
}

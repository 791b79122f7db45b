package git

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// withPast checks out a commit of from, and lends it the past of repo.
func withPast(t *testing.T, repo, from, commit string) string {
	past, dir := Past{Dir: filepath.Join(t.TempDir(), "past.git")}, checkedOut(t, from, commit)
	must(t, past.Fetch(t.Context(), repo, "HEAD"))
	must(t, past.Lend(t.Context(), dir, from, from != repo))
	require.Empty(t, ask(t, dir, "status", "--porcelain"))
	return dir
}

func TestACheckoutWithItsPastCanBeDescribed(t *testing.T) {
	repo, first := twoCommits(t)
	ask(t, repo, "tag", "--annotate", "--message", "First", "v1.2.0", first)
	require.Equal(t, ask(t, repo, "describe"), ask(t, withPast(t, repo, repo, "HEAD"), "describe"))

	drafts := filepath.Join(t.TempDir(), "drafts.git")
	describeDraft := func() string {
		draft, err := Snapshot(t.Context(), repo, drafts)
		must(t, err)
		return ask(t, withPast(t, repo, drafts, draft), "describe")
	}
	require.Equal(t, ask(t, repo, "describe"), describeDraft())
	put(t, repo, "app/file", "edited")
	require.Regexp(t, `^v1\.2\.0-2-g`, describeDraft())
}

func TestAPartialCloneIsCheckedOutWithoutItsPast(t *testing.T) {
	origin, _ := twoCommits(t)
	ask(t, origin, "config", "uploadpack.allowFilter", "true")
	partial := filepath.Join(t.TempDir(), "partial")
	ask(t, origin, "clone", "--quiet", "--filter=blob:none", "file://"+origin, partial)
	require.FileExists(t, filepath.Join(withPast(t, partial, partial, "HEAD"), "app", "file"))
}

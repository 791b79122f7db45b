package git

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

const outer, inner = "app/sha red", "app/sha red/lib"

// withSubmodules gives a repository with the submodule outer, which holds the submodule inner.
func withSubmodules(t *testing.T) string {
	repo, _ := twoCommits(t)
	shared, _ := twoCommits(t)
	lib, _ := twoCommits(t)
	commitAfter(t, shared, "submodule", "add", "--quiet", lib, "lib")
	commitAfter(t, repo, "submodule", "add", "--quiet", "--name", "v1.shared", shared, outer)
	ask(t, repo, "-c", "protocol.file.allow=always", "submodule", "update", "--quiet", "--init", "--recursive")
	return repo
}

func commitAfter(t *testing.T, repo string, args ...string) {
	t.Helper()
	ask(t, repo, append([]string{"-c", "protocol.file.allow=always"}, args...)...)
	ask(t, repo, "commit", "--quiet", "--all", "--message", "change")
}

func checkedOut(t *testing.T, from, revision string) string {
	t.Helper()
	dir := t.TempDir()
	_, err := Checkout(t.Context(), from, revision, dir)
	must(t, err)
	return dir
}

func drafted(t *testing.T, repo string) string {
	t.Helper()
	store := filepath.Join(t.TempDir(), "drafts.git")
	draft, err := Snapshot(t.Context(), repo, store)
	must(t, err)
	return checkedOut(t, store, draft)
}

func TestSubmodulesAreTakenFromTheWorkingTree(t *testing.T) {
	repo := withSubmodules(t)
	put(t, repo, inner+"/app/file", "edited")
	put(t, repo, inner+"/local.env", "ignored")
	commit := checkedOut(t, repo, "HEAD")
	for dir, want := range map[string]string{commit: "second", checkedOut(t, commit, "HEAD"): "second", drafted(t, repo): "edited"} {
		text, err := os.ReadFile(filepath.Join(dir, inner, "app", "file"))
		must(t, err)
		must(t, RequireSubmodules(t.Context(), dir))
		dirty, err := Dirty(t.Context(), dir)
		must(t, err)
		if _, ignored := os.Stat(filepath.Join(dir, inner, "local.env")); string(text) != want || dirty || ignored == nil {
			t.Errorf("want a clean checkout with %q and no ignored file, got %q, dirty %t, %v", want, text, dirty, ignored)
		}
	}
}

func TestASubmoduleThatIsNotAtHandIsRefusedByName(t *testing.T) {
	repo := withSubmodules(t)
	wantRefused := func(when, path string, checkouts ...string) {
		t.Helper()
		for _, dir := range checkouts {
			err := RequireSubmodules(t.Context(), dir)
			if finding, _ := verdict.AsFinding(err); finding.Code != verdict.SubmoduleRefused || !strings.Contains(finding.Detail, `"`+path+`"`) {
				t.Errorf("%s: want %q refused, got %v", when, path, err)
			}
		}
	}
	wantRefused("from a URL", outer, checkedOut(t, "file://"+repo, "HEAD"))

	ask(t, filepath.Join(repo, outer), "submodule", "deinit", "--quiet", "--all")
	wantRefused("with the inner one empty", inner, checkedOut(t, repo, "HEAD"), drafted(t, repo))

	ask(t, repo, "update-index", "--cacheinfo", gitlinkMode, strings.Repeat("1", 40), outer)
	ask(t, repo, "commit", "--quiet", "--message", "pin a commit that the clone lacks")
	wantRefused("with a stale clone", outer, checkedOut(t, repo, "HEAD"))

	elsewhere := filepath.Join(t.TempDir(), "clone")
	ask(t, repo, "clone", "--quiet", filepath.Join(repo, outer), elsewhere)
	must(t, os.RemoveAll(filepath.Join(repo, outer)))
	must(t, os.Symlink(elsewhere, filepath.Join(repo, outer)))
	wantRefused("through a symlink", outer, checkedOut(t, repo, "HEAD~"))

	must(t, os.Remove(filepath.Join(repo, outer)))
	must(t, os.Mkdir(filepath.Join(repo, outer), 0o755))
	wantRefused("never fetched", outer, checkedOut(t, repo, "HEAD~"), drafted(t, repo))
}

func TestAnUnwantedSubmoduleStaysEmpty(t *testing.T) {
	repo := withSubmodules(t)
	commitAfter(t, repo, "config", "--file", ".gitmodules", "submodule.v1.shared.update", "none")
	for _, dir := range []string{checkedOut(t, repo, "HEAD"), checkedOut(t, "file://"+repo, "HEAD"), drafted(t, repo)} {
		must(t, RequireSubmodules(t.Context(), dir))
		if entries, _ := os.ReadDir(filepath.Join(dir, outer)); len(entries) > 0 {
			t.Errorf("want it empty, got %v", entries)
		}
	}
}

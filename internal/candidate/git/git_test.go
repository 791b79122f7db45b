package git

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ask(t *testing.T, dir string, args ...string) string {
	t.Helper()
	answer, err := in(dir).run(t.Context(), append([]string{"-c", "user.name=Test", "-c", "user.email=", "-c", "commit.gpgsign=false"}, args...)...)
	must(t, err)
	return answer
}

func put(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

// twoCommits gives a repository, and the first of its commits.
func twoCommits(t *testing.T) (dir, first string) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	ask(t, dir, "init", "--quiet", "--initial-branch", "main")
	put(t, dir, ".gitignore", "*.env\n")
	for _, text := range []string{"first", "second"} {
		put(t, dir, "app/file", text)
		ask(t, dir, "add", "--all")
		ask(t, dir, "commit", "--quiet", "--message", text)
	}
	return dir, ask(t, dir, "rev-parse", "HEAD~")
}

func TestCheckoutIsExactlyTheCommit(t *testing.T) {
	repo, first := twoCommits(t)
	put(t, repo, "app/file", "not committed")
	want := Commit{ID: first, Tree: ask(t, repo, "rev-parse", first+"^{tree}"), Subject: "first"}
	for _, source := range [][2]string{{repo, "HEAD~"}, {"file://" + repo, first}, {"file://" + repo, first[:10]}} {
		dir := t.TempDir()
		put(t, dir, "leftover", "")
		got, err := Checkout(t.Context(), source[0], source[1], dir)
		must(t, err)
		text, err := os.ReadFile(filepath.Join(dir, "app", "file"))
		dirty, dirtyErr := Dirty(t.Context(), dir)
		if must(t, errors.Join(err, dirtyErr)); got != want || string(text) != "first" || dirty || ask(t, dir, "remote") != "" {
			t.Errorf("%v: want a clean %+v with no remote, got %+v with %q", source, want, got, text)
		}
	}
	if dirty, err := Dirty(t.Context(), repo); err != nil || !dirty {
		t.Errorf("want the user's change left as it was, got %v and %v", dirty, err)
	}
}

func TestCheckoutInsideAHookLeavesThatRepositoryAlone(t *testing.T) {
	repo, first := twoCommits(t)
	t.Setenv("GIT_DIR", filepath.Join(repo, ".git"))
	_, err := Checkout(t.Context(), repo, first, t.TempDir())
	if must(t, err); ask(t, repo, "rev-parse", "HEAD") == first {
		t.Error("the user's HEAD moved")
	}
}

func TestCheckoutRefusesWhatIsNoCommit(t *testing.T) {
	repo, _ := twoCommits(t)
	for revision, want := range map[string]string{"--all": "not a revision", "main:other": "not a revision", "absent": `no commit "absent"`} {
		if _, err := Checkout(t.Context(), repo, revision, t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", revision, want, err)
		}
	}
}

func TestLocate(t *testing.T) {
	repo, _ := twoCommits(t)
	if got, err := Locate(t.Context(), filepath.Join(repo, "app")); err != nil || got != (Location{URL: repo, Dir: "app"}) {
		t.Errorf("want the repository and app, got %+v and %v", got, err)
	}
	if got, err := Locate(t.Context(), t.TempDir()); !errors.Is(err, ErrNoRepository) || !got.IsLocal() {
		t.Errorf("want a directory that is not under git, got %+v and %v", got, err)
	}
	if got, err := Locate(t.Context(), "ssh://git@example.invalid/shop"); err != nil || got.IsLocal() {
		t.Errorf("want a URL, got %+v and %v", got, err)
	}
	for repository, want := range map[string]string{"absent": "neither", "-x:y": "neither", "https://me:canary@example.invalid/shop": "credential helper"} {
		if _, err := Locate(t.Context(), repository); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: want %q, got %v", repository, want, err)
		}
	}
}

func TestSnapshotTakesTheWorkingTreeAndChangesNothing(t *testing.T) {
	repo, _ := twoCommits(t)
	must(t, os.Remove(filepath.Join(repo, "app", "file")))
	put(t, repo, "new", "text")
	put(t, repo, "secret.env", "ignored")
	store, before := filepath.Join(t.TempDir(), "drafts.git"), ask(t, repo, "status", "--porcelain")
	snapshot := func() string {
		commit, err := Snapshot(t.Context(), repo, store)
		must(t, err)
		return commit
	}
	first := snapshot()
	if got := ask(t, store, "ls-tree", "-r", "--name-only", first); got != ".gitignore\nnew" || ask(t, repo, "status", "--porcelain") != before {
		t.Errorf("want the new file, and an untouched index, got %q", got)
	}
	if must(t, os.RemoveAll(filepath.Join(repo, ".git"))); snapshot() != first {
		t.Error("the same files gave another commit")
	}
	if put(t, repo, "new", "other text"); snapshot() == first {
		t.Error("other files gave the same commit")
	}
}

func TestDraftsStartedTogetherShareOneStore(t *testing.T) {
	repo, _ := twoCommits(t)
	store := filepath.Join(t.TempDir(), "drafts.git")
	var drafts sync.WaitGroup
	for range 16 {
		drafts.Go(func() {
			if _, err := Snapshot(t.Context(), repo, store); err != nil {
				t.Error(err)
			}
		})
	}
	drafts.Wait()
}

// Package treetest makes small projects on disk, for tests.
package treetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Files maps a name to its content. Content that begins with "-> " makes a symlink.
type Files map[string]string

// New writes each set in turn into a fresh directory, whose path has a space and an accent.
func New(t testing.TB, sets ...Files) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "my café [1]", "shop")
	for _, files := range sets {
		Write(t, root, files)
	}
	return root
}

// Write adds or replaces files.
func Write(t testing.TB, root string, files Files) {
	t.Helper()
	for name, content := range files {
		full := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(full), 0o755))
		must(t, os.RemoveAll(full))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, full))
		} else {
			must(t, os.WriteFile(full, []byte(content), 0o644))
		}
	}
}

// Read returns a file's content.
func Read(t testing.TB, root, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, name))
	must(t, err)
	return string(content)
}

// Edit replaces the first occurrence of some text, which must be there.
func Edit(t testing.TB, root, name, old, replacement string) {
	t.Helper()
	content := Read(t, root, name)
	if !strings.Contains(content, old) {
		t.Fatalf("%s has no %q", name, old)
	}
	Write(t, root, Files{name: strings.Replace(content, old, replacement, 1)})
}

// Git runs git in a directory, without the user's settings.
func Git(t testing.TB, dir string, args ...string) {
	t.Helper()
	git := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

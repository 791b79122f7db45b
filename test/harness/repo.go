package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/setup/reviewkey"
	"github.com/shakedown/shakedown/test/standin"
)

// A Repo is a git repository that holds an application.
type Repo struct {
	Dir string
	t   testing.TB
}

// Relay copies the small test application, with the scenarios that are named, or else all of them.
func Relay(t testing.TB, scenarios ...string) *Repo {
	return Copy(t, "test/testdata/relay", scenarios...)
}

// Courier copies the example.
func Courier(t testing.TB, scenarios ...string) *Repo {
	return Copy(t, "examples/courier", scenarios...)
}

// Copy makes a repository from a directory of this project. Nothing is committed yet.
func Copy(t testing.TB, from string, scenarios ...string) *Repo {
	t.Helper()
	if example, found := strings.CutPrefix(from, "examples/"); found && !hasRegistry() {
		Must(t, standin.Supply(t.Context(), standin.For[example]...))
	}
	r := &Repo{Dir: t.TempDir(), t: t}
	Must(t, os.CopyFS(r.Dir, os.DirFS(filepath.Join(Root(), from))))
	files, _ := filepath.Glob(filepath.Join(r.Dir, "scenarios", "*.yaml"))
	for _, file := range files {
		if len(scenarios) > 0 && !slices.Contains(scenarios, strings.TrimSuffix(filepath.Base(file), ".yaml")) {
			Must(t, os.Remove(file))
		}
	}
	r.Git("init", "--quiet", "--initial-branch", "main")
	return r
}

// Git runs git in the repository, and returns what it prints.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", slices.Concat([]string{"-c", "user.name=Test", "-c", "user.email=", "-c", "commit.gpgsign=false"}, args)...)
	cmd.Dir = r.Dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Write makes or replaces a file.
func (r *Repo) Write(name, text string) *Repo {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	Must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(r.t, os.WriteFile(path, []byte(text), 0o644))
	return r
}

// Edit replaces the first place where a file has some text.
func (r *Repo) Edit(name, old, replacement string) *Repo {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.Dir, name))
	Must(r.t, err)
	if !strings.Contains(string(text), old) {
		r.t.Fatalf("%s does not hold %q", name, old)
	}
	return r.Write(name, strings.Replace(string(text), old, replacement, 1))
}

// Commit commits everything, and returns the commit's ID.
func (r *Repo) Commit(subject string) string {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", subject)
	return r.Git("rev-parse", "HEAD")
}

// Review signs the contract with a key that the installation trusts, and commits. A review outdates the
// project's earlier locks in that installation, so tests that share one must not overlap.
func (r *Repo) Review(i *Installation) *Repo {
	r.t.Helper()
	key := i.Path("test-reviewer")
	_, err := reviewkey.Make(key)
	Must(r.t, err)
	i.Run(r.t, "review", r.Dir, "--key", key, "--trust", "--yes").Exits(0)
	r.Commit("Review the contract")
	return r
}

// WithoutCommands takes relay's CI and e2e commands out of its project file.
func (r *Repo) WithoutCommands() *Repo {
	r.t.Helper()
	return r.Edit("shakedown.yaml", "ci:\n  - {name: unit, run: test -f main.go}\n", "").Edit("shakedown.yaml", "e2e:\n  - {name: api, run: sh e2e/api.sh}\n", "")
}

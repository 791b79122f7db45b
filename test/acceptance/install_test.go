//go:build real

package acceptance

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/test/harness"
)

func mustRun(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, env
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// cloneOfThisTree clones from a git URL what is in the checkout now, committed or not.
func cloneOfThisTree(t *testing.T) string {
	// Always in the same place, because the directory is part of the key in Go's build cache.
	origin, clone := t.TempDir(), filepath.Join(harness.Root(), "bin", "clone")
	harness.Must(t, os.RemoveAll(clone))
	git := []string{"--git-dir", origin, "--work-tree", harness.Root(), "-c", "user.name=Test", "-c", "user.email=", "-c", "commit.gpgsign=false"}
	mustRun(t, origin, nil, "git", "init", "--quiet", "--bare")
	mustRun(t, harness.Root(), nil, "git", append(git, "add", "--all")...)
	mustRun(t, harness.Root(), nil, "git", append(git, "commit", "--quiet", "--message", "Everything")...)
	mustRun(t, origin, nil, "git", "clone", "--quiet", "file://"+origin, clone)
	return clone
}

func TestTutorialAndInstallWithTheCheckoutGone(t *testing.T) {
	own.join(t)
	clone, prefix, downloads := cloneOfThisTree(t), filepath.Join(t.TempDir(), "my prefix"), t.TempDir()
	// Without -trimpath, which would compile every dependency again.
	mustRun(t, clone, nil, "make", "install", "dist", "PREFIX="+prefix, "VERSION=v1.2.3", "BUILDFLAGS=", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	harness.Must(t, os.CopyFS(downloads, os.DirFS(filepath.Join(clone, "dist"))))
	harness.Must(t, os.RemoveAll(clone))

	cache, err := programs.CacheDir()
	harness.Must(t, err)
	user := t.TempDir()
	env := append(harness.New(t).Command().Env,
		"HOME="+user, "SHAKEDOWN_CACHE="+filepath.Dir(cache), "DOCKER_HOST=unix://"+filepath.Join(user, "none"),
		"GIT_AUTHOR_NAME=Test", "GIT_COMMITTER_NAME=Test", "EMAIL=test@example.com")

	followTutorial(t, downloads, env)
	installed := filepath.Join(prefix, "bin", "shakedown")
	for _, program := range []string{installed, filepath.Join(user, ".local", "bin", "shakedown")} {
		if got := mustRun(t, user, env, program, "--version"); got != "shakedown version v1.2.3\n" {
			t.Errorf("%s says %q", program, got)
		}
	}
	if licences, _ := filepath.Glob(filepath.Join(downloads, "*", "LICENSE")); len(licences) != 1 {
		t.Error("the archive has no licence")
	}

	t.Run("the installed program has its rig", func(t *testing.T) {
		mustRun(t, filepath.Join(downloads, "shop"), env, installed, "run", "--scenario", "reviews-slow")
	})
	t.Run("it fetches a program that it lacks", func(t *testing.T) {
		empty := t.TempDir()
		mustRun(t, user, append(env, "SHAKEDOWN_CACHE="+empty, "PATH=/usr/bin:/bin"), installed, "status")
		if fetched, _ := filepath.Glob(filepath.Join(empty, "shakedown", "programs", "*", "bin", "temporal")); len(fetched) != 1 {
			t.Errorf("want one temporal in the cache, got %v", fetched)
		}
	})
}

var (
	codeBlock = regexp.MustCompile("(?s)(?:`([^`\n]+)`:\n\n)?```(\\w+)\n(.*?)```")
	exitNote  = regexp.MustCompile(`# exits (\d)$`)
)

// followTutorial does all that the page says in one shell, as a reader would. docs/contributing.md gives its conventions.
func followTutorial(t *testing.T, dir string, env []string) {
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "guides", "tutorial.md"))
	harness.Must(t, err)
	const boundary = "--- next block"
	script, shown := "", [][]string{nil}
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		switch file, language, text := block[1], block[2], block[3]; {
		case language == "sh":
			script, shown = script+"echo '"+boundary+"'\n", append(shown, nil)
			for command := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
				code := "0"
				if note := exitNote.FindStringSubmatch(command); note != nil {
					code = note[1]
				}
				script += fmt.Sprintf("%s\n[ $? = %s ] || { echo \"the command before line $LINENO did not exit %[2]s\"; exit 1; }\n", command, code)
			}
		case language == "text":
			shown[len(shown)-1] = strings.Split(strings.TrimSpace(text), "\n")
		case file != "":
			script += fmt.Sprintf("cat >%s <<'END OF FILE' || exit 1\n%sEND OF FILE\n", file, text)
		default:
			t.Fatalf("nothing says where to save:\n%s", text)
		}
	}
	path := filepath.Join(t.TempDir(), "tutorial.sh")
	harness.Must(t, os.WriteFile(path, []byte(script), 0o644))
	for i, output := range strings.Split(mustRun(t, dir, env, "bash", path), boundary) {
		for _, line := range shown[i] {
			pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
			if !slices.ContainsFunc(strings.Split(output, "\n"), pattern.MatchString) {
				t.Errorf("the tutorial shows %q, and the output is:%s", line, cmp.Or(output, " empty"))
			}
		}
	}
}

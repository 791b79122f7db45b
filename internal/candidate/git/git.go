// Package git reads commits with the git program, and never changes the user's branch or working tree.
package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// A command is one call of git.
type command struct {
	dir   string
	env   []string
	stdin string
}

var credentials = regexp.MustCompile(`://[^/@\s]*@`)

func (c command) run(ctx context.Context, args ...string) (string, error) {
	// These settings stop git from converting files and from running hooks or helpers.
	safeConfig := []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.autocrlf=false", "-c", "protocol.ext.allow=never", "-c", "gc.auto=0"}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(safeConfig, args)...)
	// Inside a git hook, these would point every command at the hook's repository.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
	})
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env = c.dir, slices.Concat(inherited, []string{"GIT_TERMINAL_PROMPT=0"}, c.env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, credentials.ReplaceAllString(firstLine, "://"))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

func in(dir string) command { return command{dir: dir} }

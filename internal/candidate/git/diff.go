package git

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Apply changes the files below a directory as a diff says, whose paths are relative to that directory.
func Apply(ctx context.Context, dir, diff string, flags ...string) error {
	// Inside a repository, git would take the paths from its top, and silently skip those outside the directory.
	git := command{dir: dir, stdin: diff, env: []string{"GIT_DIR=" + os.DevNull}}
	_, err := git.run(ctx, append([]string{"apply", "-C1", "--ignore-whitespace", "--whitespace=nowarn"}, flags...)...)
	return err
}

// Applies is Apply without the change.
func Applies(ctx context.Context, dir, diff string) error { return Apply(ctx, dir, diff, "--check") }

// A Change is one file that differs between two commits.
type Change struct {
	Path string
	// Verb is added, deleted or changed.
	Verb string
}

// Changes lists the files that differ. With a pattern, it lists only those in which a changed line matches that, in any case.
func (s Store) Changes(ctx context.Context, from, to, pattern string) (changes []Change, _ error) {
	args := []string{"diff-tree", "-r", "-z", "--name-status", "--no-renames"}
	if pattern != "" {
		args = append(args, "-i", "--text", "-G"+pattern)
	}
	listed, err := in(s.Dir).run(ctx, append(args, "--end-of-options", from, to)...)
	for fields := strings.Split(listed, "\x00"); len(fields) >= 2; fields = fields[2:] {
		changes = append(changes, Change{Path: fields[1], Verb: cmp.Or(map[string]string{"A": "added", "D": "deleted"}[fields[0]], "changed")})
	}
	return changes, err
}

// CommitDiff makes a child of a commit from a diff, on no branch.
func (s Store) CommitDiff(ctx context.Context, parent, diff, message string) (Commit, error) {
	git, remove, err := s.committer(s.Dir)
	if err != nil {
		return Commit{}, err
	}
	defer remove()
	git.stdin = diff
	commit, err := git.commit(ctx, parent, message, "apply", "--cached", "--whitespace=nowarn", "--allow-empty")
	if err == nil && commit.ID != "" {
		_, err = git.run(ctx, "update-ref", "refs/tries/"+commit.ID, commit.ID)
	}
	return commit, err
}

// Mentioned returns those of some words, in lower case, that a commit of a local repository has in its files.
func Mentioned(ctx context.Context, repository, commit string, words []string) map[string]bool {
	mentioned := map[string]bool{}
	if filepath.IsAbs(repository) && len(words) > 0 {
		// Git fails where it finds none.
		found, _ := command{dir: repository, stdin: strings.Join(words, "\n")}.run(ctx, "grep", "--no-color", "--no-line-number", "--no-column", "-Iiwoh", "-F", "-f", "-", commit)
		for word := range strings.SplitSeq(strings.ToLower(found), "\n") {
			mentioned[word] = true
		}
		delete(mentioned, "")
	}
	return mentioned
}

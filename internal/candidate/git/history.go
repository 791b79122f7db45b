package git

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrShallow means that a repository lacks some of a commit's ancestors.
var ErrShallow = errors.New("the repository's history is incomplete")

// Versions returns every content that a file of some name has had, in any directory, in a commit or any of its ancestors.
func Versions(ctx context.Context, repository, commit, name string) (versions [][]byte, _ error) {
	if !filepath.IsAbs(repository) {
		dir, err := os.MkdirTemp("", "shakedown-history-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if err := fetchHistory(ctx, repository, commit, dir); err != nil {
			return nil, err
		}
		repository = dir
	}
	// Replacements and grafts would let a repository tell another history than its commits do.
	git := command{dir: repository, env: []string{"GIT_NO_REPLACE_OBJECTS=1", "GIT_GRAFT_FILE=" + filepath.Join(os.DevNull, "none")}}
	if shallow, err := git.run(ctx, "rev-parse", "--is-shallow-repository"); err != nil || shallow == "true" {
		return nil, cmp.Or(err, ErrShallow)
	}
	changes, err := git.run(ctx, "log", "--full-history", "--root", "-m", "--raw", "--no-abbrev", "--no-renames", "--no-relative", "--no-show-signature", "--format=",
		"--end-of-options", commit, "--", ":(top,glob)**/"+name)
	if err != nil {
		return nil, err
	}
	var blobs []string
	for line := range strings.Lines(changes) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[4] != "D" && !slices.Contains(blobs, fields[3]) {
			blobs = append(blobs, fields[3])
		}
	}
	for _, blob := range blobs {
		content, err := git.run(ctx, "cat-file", "blob", blob)
		if err != nil {
			return nil, err
		}
		versions = append(versions, []byte(content+"\n"))
	}
	return versions, nil
}

func fetchHistory(ctx context.Context, from, commit, dir string) error {
	err := recreate(ctx, dir, true)
	if err != nil {
		return err
	}
	for _, wanted := range []string{commit, "+refs/heads/*:refs/heads/*"} {
		if _, err = in(dir).run(ctx, "fetch", "--quiet", "--no-tags", "--update-shallow", "--", from, wanted); err == nil {
			break
		}
	}
	return err
}

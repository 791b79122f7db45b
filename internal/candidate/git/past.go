package git

import (
	"context"
	"path/filepath"
)

// A Past is a bare repository that holds a commit's ancestors and their tags, which commands such as `git describe` need.
type Past struct{ Dir string }

const (
	pastRef = "refs/past"
	// whole is how git itself spells --unshallow, which it refuses for a repository that is not shallow.
	whole = "--depth=2147483647"
)

// Fetch gets as much as the repository has. A directory with no commit yet has no past.
func (p Past) Fetch(ctx context.Context, from, revision string) error {
	if err := recreate(ctx, p.Dir, true); err != nil {
		return err
	}
	if filepath.IsAbs(from) {
		if revision, _ = resolve(ctx, in(from), revision); revision == "" {
			return ctx.Err()
		}
	}
	git := in(p.Dir)
	// A refspec with a destination makes git bring the tags that point into what it fetches.
	_, err := git.run(ctx, "fetch", "--quiet", "--update-shallow", "--", from, revision+":"+pastRef)
	if err != nil { // some servers fetch only by name
		if _, err = git.run(ctx, "fetch", "--quiet", "--update-shallow", "--", from, "+refs/heads/*:refs/heads/*"); err == nil {
			_, err = git.run(ctx, "update-ref", pastRef, revision)
		}
	}
	return err
}

// Lend gives the past to a checkout that came from a repository. A draft's files stay as changes to its last commit,
// as they are in the working tree.
func (p Past) Lend(ctx context.Context, checkout, from string, isDraft bool) error {
	last, _ := resolve(ctx, in(p.Dir), pastRef)
	if last == "" {
		return ctx.Err()
	}
	git := in(checkout)
	fetch := func(from, revision string, more ...string) error {
		_, err := git.run(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", whole, "--", from, revision}, more...)...)
		return err
	}
	head, err := resolve(ctx, git, "HEAD")
	if err == nil && !isDraft && head != last { // it is a loop's, with ancestors that only the loop's store holds
		err = fetch(from, head)
	}
	if err == nil {
		err = fetch(p.Dir, pastRef, "refs/tags/*:refs/tags/*")
	}
	if err == nil && isDraft {
		_, err = git.run(ctx, "reset", "--quiet", "--soft", last)
	}
	return err
}

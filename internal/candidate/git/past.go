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

// Fetch gets as much as the repository has. A directory has no past if it has no commit yet, or is a partial clone.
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
	if err != nil && filepath.IsAbs(from) {
		return ctx.Err()
	} else if err != nil { // some servers fetch only by name
		if _, err = git.run(ctx, "fetch", "--quiet", "--update-shallow", "--", from, "+refs/heads/*:refs/heads/*"); err == nil {
			_, err = git.run(ctx, "update-ref", pastRef, revision)
		}
	}
	return err
}

// Lend gives the past to a checkout that came from a repository. A draft follows the last commit, or is that commit
// if it changes nothing.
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
	if err == nil && head != last { // a loop's commit has ancestors that only the loop's store holds
		err = fetch(from, head)
	}
	if err == nil {
		err = fetch(p.Dir, pastRef, "refs/tags/*:refs/tags/*")
	}
	if err != nil || !isDraft {
		return err
	}
	if _, differs := git.run(ctx, "diff-tree", "--quiet", last, head); differs == nil {
		_, err = git.run(ctx, "reset", "--quiet", "--soft", last)
	} else {
		_, err = git.run(ctx, "replace", "--graft", head, last)
	}
	return err
}

package commit

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A Lineage says where a commit comes from. Branch is empty unless a push named it.
type Lineage struct{ Repository, Commit, Branch string }

// OldestSerial is the earliest review that counts for a commit. One that another branch has overtaken still counts, unless
// the commit's own history or its branch has had a later one. Where that cannot be told, only the newest does.
func OldestSerial(ctx context.Context, h home.Home, settings home.Settings, loaded *project.Loaded, of Lineage) (int, error) {
	name := loaded.Project.Name
	newest, err := h.Serial(name)
	// A remote history is costly, and is fetched only where this installation knows of a later review.
	if lock, _ := contract.ParseLock(loaded.Lock); err != nil || lock.Serial == 0 || lock.Serial >= newest && !filepath.IsAbs(of.Repository) {
		return max(newest, settings.MinSerial[name]), err
	}
	locks, err := git.Versions(ctx, of.Repository, of.Commit, contract.LockFile)
	if errors.Is(err, git.ErrShallow) {
		return max(newest, settings.MinSerial[name]), nil
	} else if err != nil {
		return max(newest, settings.MinSerial[name]), err
	}
	onBranch, err := h.Serial(home.OfBranch(name, of.Branch))
	return max(contract.NewestSerial(locks, settings.Reviewers, name), onBranch, settings.MinSerial[name]), err
}

// checkReview checks the lock against the operator's reviewers, and fills in who signed it and what has changed around it.
func (c *Commit) checkReview(ctx context.Context, loaded *project.Loaded, settings home.Settings, into *evidence.Contract) (verdict.Findings, error) {
	request, h, name := c.run.Request, c.run.Store.Home, loaded.Project.Name
	if request.Draft || request.Rehearse {
		return nil, nil
	}
	lineage := Lineage{request.Repository, request.Commit, request.Branch}
	if c.inLoop() {
		// The loop's own store is shallow, and the loop stops at any change to the lock.
		lineage.Repository, lineage.Commit = request.History, request.Head
	}
	oldest, err := OldestSerial(ctx, h, settings, loaded, lineage)
	if err != nil {
		return nil, err
	}
	review, findings := contract.Check(loaded.Lock, loaded.Contract, settings.Reviewers, oldest)
	if len(findings) > 0 {
		return findings, nil
	}
	into.Reviewer, into.ReviewerKey, into.Serial = review.Reviewer, review.Fingerprint, review.Serial
	if newest, _ := h.Serial(name); newest > review.Serial {
		into.NewerSerial = newest
	}
	if request.Branch != "" {
		err = h.RaiseSerial(home.OfBranch(name, request.Branch), review.Serial)
	}
	return nil, cmp.Or(err, h.RaiseSerial(name, review.Serial), compareTests(ctx, loaded, into))
}

func compareTests(ctx context.Context, loaded *project.Loaded, into *evidence.Contract) error {
	const most = 100
	lock, err := contract.ParseLock(loaded.Lock)
	if into.LockVersion = lock.Version; len(lock.Tests) == 0 {
		return err
	}
	tests, err := loaded.Tests(ctx)
	gone := contract.Vanished(lock.Tests, tests)
	into.VanishedTests = gone[:min(len(gone), most)]
	return err
}

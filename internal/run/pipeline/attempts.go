package pipeline

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// attemptsDir goes by the tree, not the commit, so amending a commit's message hides nothing.
func (r *Run) attemptsDir(tree string) string {
	return r.machine.Home.Path("attempts", tree+"-"+strings.TrimPrefix(r.Request.Contract, "sha256:"))
}

// recordAttempt is called as soon as anything fails, so that stopping a run there does not erase it.
func (r *Run) recordAttempt(v verdict.Verdict, codes []verdict.Code) error {
	a, found, err := disk.Load[admitted](r.path(admittedFile))
	if !found || r.Request.Rehearse {
		return err
	}
	attempt := evidence.Attempt{Run: r.Run, Commit: r.Request.Commit, Ended: time.Now().UTC(), Verdict: v, Codes: codes}
	return disk.Save(filepath.Join(r.attemptsDir(a.Commit.Tree), r.Run+".json"), attempt)
}

func (r *Run) earlierAttempts(tree string) ([]evidence.Attempt, error) {
	if tree == "" || r.Request.Rehearse {
		return nil, nil
	}
	entries, err := os.ReadDir(r.attemptsDir(tree))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var attempts []evidence.Attempt
	for _, entry := range entries {
		if entry.Name() == r.Run+".json" || filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		attempt, _, err := disk.Load[evidence.Attempt](filepath.Join(r.attemptsDir(tree), entry.Name()))
		if err != nil {
			return nil, err
		}
		attempts = append(attempts, attempt)
	}
	slices.SortFunc(attempts, oldestFirst)
	return attempts, nil
}

// FleetFailures lists the runs that failed on any machine.
type FleetFailures func(context.Context) ([]api.Failure, error)

// withFailures adds to a run's attempts the failures of its tree and contract. What the fleet says of an
// attempt replaces this machine's note, which is unfinished if the machine was lost during that run.
func withFailures(run evidence.Run, failures []api.Failure) evidence.Run {
	for _, failure := range failures {
		if failure.Tree == run.Tree && failure.Contract == run.Contract.Digest {
			others := slices.DeleteFunc(run.Attempts, func(a evidence.Attempt) bool { return a.Run == failure.Run })
			run.Attempts = append(others, failure.Attempt)
		}
	}
	slices.SortFunc(run.Attempts, oldestFirst)
	return run
}

func oldestFirst(a, b evidence.Attempt) int { return a.Ended.Compare(b.Ended) }

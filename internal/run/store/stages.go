package store

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Stage does a stage's work once, and afterwards returns the saved result. If that is lost on its way to
// Temporal, the retry must not give a failed test another chance. An error that is a finding counts as a result.
func (r *Run) Stage(ctx context.Context, name evidence.StageName, work func() (api.StageResult, error)) (api.StageResult, error) {
	return File[api.StageResult](r.Path("stages", string(name)+".json")).Once(func() (api.StageResult, error) {
		result, err := work()
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		if finding, known := verdict.AsFinding(err); known {
			result.Findings = append(result.Findings, finding)
		} else if err != nil {
			return result, err
		}
		result.Findings = truncate(result.Findings)
		if result.Findings.Verdict() != verdict.Failed {
			return result, nil
		}
		return result, r.RecordAttempt(verdict.Failed, result.Findings.Codes())
	})
}

// truncate keeps findings small enough for workflow history. The last one stands for those left out.
func truncate(findings verdict.Findings) verdict.Findings {
	const most = 30
	if len(findings) <= most {
		return findings
	}
	return append(findings[:most:most], verdict.Found(findings[most:].Decisive().Code, "and %d more", len(findings)-most))
}

// attemptsDir is keyed by the tree and not by the commit, so that amending a commit's message hides nothing.
func (r *Run) attemptsDir(tree string) string {
	return r.Store.Home.Path("attempts", tree+"-"+strings.TrimPrefix(r.Request.Contract, "sha256:"))
}

// RecordAttempt notes the run's verdict so far, for later runs of the same tree and contract. Call it as
// soon as anything fails, so that stopping the run does not erase the failure.
func (r *Run) RecordAttempt(v verdict.Verdict, codes []verdict.Code) error {
	checkout, found, err := r.Checkout().Load()
	if !found || r.Request.Rehearse || r.Request.Explore != nil {
		return err
	}
	attempt := evidence.Attempt{Run: r.Run, Commit: r.Request.Commit, Ended: time.Now().UTC(), Verdict: v, Codes: codes}
	return disk.Save(filepath.Join(r.attemptsDir(checkout.Commit.Tree), r.Run+".json"), attempt)
}

// EarlierAttempts lists this machine's other runs of the tree under the same contract, oldest first.
func (r *Run) EarlierAttempts(tree string) ([]evidence.Attempt, error) {
	if tree == "" || r.Request.Rehearse || r.Request.Explore != nil {
		return nil, nil
	}
	names, err := list(r.attemptsDir(tree))
	if err != nil {
		return nil, err
	}
	var attempts []evidence.Attempt
	for _, name := range names {
		if name == r.Run+".json" || filepath.Ext(name) != ".json" {
			continue
		}
		attempt, _, err := disk.Load[evidence.Attempt](filepath.Join(r.attemptsDir(tree), name))
		if err != nil {
			return nil, err
		}
		attempts = append(attempts, attempt)
	}
	slices.SortFunc(attempts, OldestFirst)
	return attempts, nil
}

// OldestFirst orders attempts by their end.
func OldestFirst(a, b evidence.Attempt) int { return a.Ended.Compare(b.Ended) }

package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// publishFailure puts a failure where every worker of a fleet can list it. A rehearsal says nothing about a tree.
func (q *qualify) publishFailure(ctx workflow.Context, result api.Result) {
	if result.Verdict != verdict.Failed || q.request.Rehearse {
		return
	}
	if workflow.GetVersion(ctx, "publish-failure", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return
	}
	attempt := evidence.Attempt{Run: q.assignment.Run, Commit: q.request.Commit, Ended: workflow.Now(ctx).UTC(), Verdict: result.Verdict, Codes: result.Codes}
	// This fails only for a value that cannot be encoded.
	_ = workflow.UpsertMemo(ctx, map[string]any{
		api.FailureKey: api.Failure{Attempt: attempt, Tree: q.candidate.Tree, Contract: q.request.Contract},
	})
}

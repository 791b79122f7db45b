package store

import (
	"context"

	"github.com/shakedown/shakedown/internal/api"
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

package judge

import (
	"fmt"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// QuietLeft is how much longer the settled system must be watched. It is negative once that is overdue.
func (t Trace) QuietLeft() time.Duration {
	return t.rules.Quiet() - max(0, t.since(evidence.Settled).last().To-t.at(evidence.Settled)).Std()
}

// QuietOver reports whether the quiet period has ended. If a probe fails or a pod is unready at that moment, the period
// is extended by up to the convergence deadline.
func (t Trace) QuietOver() bool {
	left := t.QuietLeft()
	return left <= 0 && t.Converging().complete(t.since(evidence.Settled).last()) || -left >= t.rules.Converge.Deadline.Std()
}

// atRest reports whether the last observation is the end state, with the quiet period taken into account.
func (t Trace) atRest() bool {
	return t.Converging().final() && (!t.reached(evidence.Settled) || t.QuietOver() || t.reached(evidence.Ended))
}

// lateEffects finds the fields that changed after the system had settled. Readiness may flicker on a busy
// machine, so it counts only at the end.
func (t Trace) lateEffects() (findings verdict.Findings) {
	settled, changed := t.Converging().seen.last().sampled.With("", nil), map[string]bool{}
	for _, s := range t.since(evidence.Settled) {
		for _, name := range names(s.sampled) {
			was, known := settled[name]
			if !known {
				settled[name] = s.sampled[name]
			} else if !changed[name] && !field.IsReadiness(name) && !was.Equal(s.sampled[name]) {
				changed[name] = true
				findings = append(findings, verdict.Finding{
					Code: verdict.ContractViolated, Check: name, Want: abbreviate(was), Got: abbreviate(s.sampled[name]),
					Detail: fmt.Sprintf("it changed %v after the system had settled", (s.From - t.at(evidence.Settled)).Std()),
				})
			}
		}
	}
	return findings
}

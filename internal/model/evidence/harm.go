package evidence

import (
	"strings"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Harm ranks a violation, the worst lowest: an effect that cannot be taken back, a broken promise, a crash, work that never
// ends, and then any other wrong value.
func (r Rules) Harm(f verdict.Finding) int {
	_, figure := field.ParseWorkload(f.Check)
	_, isInvariant := r.Invariants[f.Check]
	switch {
	case f.Check == field.DuplicateCalls, field.IsHarness(f.Check) && strings.HasSuffix(f.Check, "."+field.Duplicates):
		return 0
	case isInvariant, r.Always[f.Check] != "":
		return 1
	case f.Check == field.WorkerRestarts, f.Check == field.OOMEvents, figure == field.Restarts, figure == field.OOMEvents:
		return 2
	case f.Code == verdict.NotConverged:
		return 3
	}
	return 4
}

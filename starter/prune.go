package starter

import (
	"context"

	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

// InUse names the runs, loops and commits that must not be pruned.
func (s *Starter) InUse(ctx context.Context) (map[string]bool, error) {
	return execution.InUse(ctx, s.temporal)
}

// Forget deletes the histories of pruned runs, unless the Temporal is shared and has a retention of its own.
func (s *Starter) Forget(ctx context.Context, runs []store.Claim) error {
	if !s.IsLocal() {
		return nil
	}
	return execution.Forget(ctx, s.temporal, runs)
}

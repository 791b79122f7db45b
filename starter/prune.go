package starter

import (
	"context"
	"errors"

	"github.com/shakedown/shakedown/internal/run/retention"
	"github.com/shakedown/shakedown/workflows/execution"
)

// Prune applies a pruner's policy now, to the installation and to the local Temporal.
func (s *Starter) Prune(ctx context.Context, pruner retention.Pruner) (retention.Freed, error) {
	pruner, err := execution.Pruner(ctx, s.temporal, pruner)
	if err != nil {
		return retention.Freed{}, err
	}
	freed, err := pruner.All(ctx)
	for _, run := range freed.Runs {
		if s.IsLocal() {
			err = errors.Join(err, execution.Forget(ctx, s.temporal, run))
		}
	}
	return freed, err
}

package starter

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/workflows/execution"
)

// WithTeardown adds to a result how the teardown that followed its run has ended. Without wait, one that is still at
// work changes nothing.
func (s *Starter) WithTeardown(ctx context.Context, result api.Result, wait bool) (api.Result, error) {
	if !result.TearingDown {
		return result, nil
	}
	id := api.TeardownID(result.Run)
	info, err := execution.Describe(ctx, s.temporal, id, "")
	if err != nil || execution.IsRunning(info) && !wait {
		return result, err
	}
	left, err := watch[verdict.Findings](ctx, s, Handle{WorkflowID: id}, func() {})
	if result.Machine == s.machine.ID && s.machine.Finished(result.Run) {
		left = nil // `recover` may have removed the rest since
	} else if err != nil && info != nil {
		left = verdict.Findings{verdict.Found(verdict.TeardownIncomplete, "its workflow was ended from outside")}
	}
	result.TearingDown, result.Unsigned = false, append(result.Unsigned, left...)
	return result, ctx.Err()
}

// teardownPatience outlasts the time that a teardown gives a namespace to go.
const teardownPatience = 2 * time.Minute

// ActiveAfterTeardowns lists this machine's runs that are in progress, once those that only had their teardown left are through.
func (s *Starter) ActiveAfterTeardowns(ctx context.Context) ([]store.Claim, error) {
	active, err := s.Active(ctx)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, teardownPatience)
	defer cancel()
	for _, claim := range active {
		if claim.WorkflowID == api.TeardownID(claim.Run) {
			// One that does not end stays in the list.
			_, _ = watch[verdict.Findings](limited, s, Handle{WorkflowID: claim.WorkflowID}, func() {})
		}
	}
	return s.Active(ctx)
}

// LeftBehind lists this machine's runs that have ended, and whose environment is still there.
func (s *Starter) LeftBehind(ctx context.Context) ([]store.Claim, error) {
	_, ended, err := execution.Unfinished(ctx, s.temporal, s.machine)
	return ended, err
}

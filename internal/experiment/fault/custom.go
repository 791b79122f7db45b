package fault

import (
	"context"
	"errors"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// custom runs the user's probes. Its real proofs are the scenario's confirm and restored conditions, which
// are judged with the observations.
type custom struct{}

func (custom) plan(context.Context, Env, *Plan, Choice) error { return nil }

func (custom) revalidate(context.Context, Env, Plan) error { return nil }

func (k custom) inject(ctx context.Context, env Env, p Plan) error {
	n, err := claimMarker(ctx, env, p, attempted)
	if err != nil {
		return err
	}
	if !n.fresh {
		return k.injected(n)
	}
	if err := env.Run(ctx, p.Spec.Inject); err != nil {
		return errors.Join(verdict.Found(verdict.FaultNotActivated, "an inject probe failed"), err)
	}
	return n.advance(ctx, env, p, applied)
}

func (custom) injected(n marker) error {
	switch n.mark {
	case unmarked:
		return notYet("the inject probes have not run")
	case attempted:
		return verdict.Found(verdict.FaultNotActivated, "the inject probes did not finish, and they are never sent twice")
	case applied:
		return nil
	}
	return errFenced
}

func (k custom) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	n, err := readMarker(ctx, env, p)
	if err == nil {
		err = k.injected(n)
	}
	if err != nil {
		return evidence.Proof{}, err
	}
	return evidence.Proof{Summary: "the inject probes succeeded", Facts: field.Set{"probes": field.Int(len(p.Spec.Inject))}}, nil
}

func (custom) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	n, err := claimMarker(ctx, env, p, cancelled)
	if err != nil {
		return evidence.Proof{}, err
	}
	if n.mark == cancelled {
		return neverApplied, nil
	}
	if n.mark != restored {
		if err := env.Run(ctx, p.Spec.Restore); err != nil {
			return evidence.Proof{}, errors.Join(verdict.Found(verdict.RollbackFailed, "a restore probe failed"), err)
		}
		if err := n.advance(ctx, env, p, restored); err != nil {
			return evidence.Proof{}, err
		}
	}
	return evidence.Proof{Summary: "the restore probes succeeded", Facts: field.Set{"probes": field.Int(len(p.Spec.Restore))}}, nil
}

package fault

import (
	"context"
	"fmt"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// scale takes a workload to no replicas. The count and the fault's mark change in one patch, so the mark
// always tells whether the count is ours to undo.
type scale struct{}

func (scale) plan(ctx context.Context, env Env, p *Plan, _ Choice) error {
	w, err := pinWorkload(ctx, env, p)
	if err == nil && w.replicas == 0 {
		return notFound(p.Spec.Target, "it has no replicas to take away")
	}
	return err
}

func (k scale) revalidate(ctx context.Context, env Env, p Plan) error {
	w, err := pinnedWorkload(ctx, env, p)
	if err != nil {
		return err
	}
	return k.expect(p, w, p.Replicas)
}

func (scale) expect(p Plan, w workload, replicas int) error {
	if w.replicas != replicas {
		return changed("someone else scaled %s to %d", p.Spec.Target, w.replicas)
	}
	return nil
}

func (k scale) move(ctx context.Context, p Plan, w workload, from, to int, m mark) error {
	if w.replicas != to || m == applied {
		if err := k.expect(p, w, from); err != nil {
			return err
		}
	}
	change := p.marking(w, m)
	change.Spec.Replicas = &to
	return w.scale(ctx, change)
}

func (k scale) inject(ctx context.Context, env Env, p Plan) error {
	w, err := pinnedWorkload(ctx, env, p)
	if err != nil {
		return err
	}
	if p.markOn(w) == unmarked {
		if err := k.move(ctx, p, w, p.Replicas, 0, applied); err != nil {
			return err
		}
		return notYet("%s still has its pods", p.Spec.Target)
	}
	return k.emptied(env, p, w)
}

func (k scale) emptied(env Env, p Plan, w workload) error {
	switch mark := p.markOn(w); {
	case mark.ended():
		return errFenced
	case mark != applied:
		return notYet("%s has not been scaled", p.Spec.Target)
	case w.replicas != 0:
		return k.expect(p, w, 0)
	}
	if left := len(env.Namespace.Pods(p.Spec.Target)); left > 0 {
		return notYet("%s still has pods: %d", p.Spec.Target, left)
	}
	return nil
}

func (k scale) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	w, err := pinnedWorkload(ctx, env, p)
	if err == nil {
		err = k.emptied(env, p, w)
	}
	if err != nil {
		return evidence.Proof{}, err
	}
	endpoints, err := env.Namespace.ReadyEndpoints(ctx, p.Spec.Target)
	if err != nil {
		return evidence.Proof{}, err
	}
	if endpoints > 0 {
		return evidence.Proof{}, notYet("%s still has ready endpoints: %d", p.Spec.Target, endpoints)
	}
	return evidence.Proof{
		Summary: fmt.Sprintf("%s has no pods and no ready endpoints", p.Spec.Target),
		Facts:   field.Set{"workload_uid": field.String(p.WorkloadUID), "original_replicas": field.Int(p.Replicas)},
	}, nil
}

func (scale) renew(ctx context.Context, env Env, p Plan) error {
	w, err := pinnedWorkload(ctx, env, p)
	if err == nil && p.markOn(w) == applied && w.replicas == p.Replicas {
		return errLapsed
	}
	return err
}

func (k scale) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	w, err := pinnedWorkload(ctx, env, p)
	if err != nil {
		return evidence.Proof{}, err
	}
	switch p.markOn(w) {
	case unmarked:
		if err := w.scale(ctx, p.marking(w, cancelled)); err != nil {
			return evidence.Proof{}, err
		}
		return neverApplied, nil
	case cancelled:
		return neverApplied, nil
	case applied:
		if err := k.move(ctx, p, w, 0, p.Replicas, restored); err != nil {
			return evidence.Proof{}, err
		}
		w.ready = 0
	}
	ready := min(w.ready, env.Namespace.Ready(p.Spec.Target))
	if ready < p.Replicas {
		return evidence.Proof{}, notRecovered("%s has %d of %d replicas ready", p.Spec.Target, ready, p.Replicas)
	}
	return evidence.Proof{
		Summary: fmt.Sprintf("%s has %d of %d replicas ready", p.Spec.Target, ready, p.Replicas),
		Facts:   field.Set{"workload_uid": field.String(p.WorkloadUID), "ready_replicas": field.Int(ready)},
	}, nil
}

package fault

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// scale gives a workload another number of replicas. The count and the fault's mark change in one patch, so the mark
// always tells whether the count is ours to undo.
type scale struct{}

func (scale) plan(ctx context.Context, env Env, p *Plan, _ Choice) error {
	w, err := pinWorkload(ctx, env, p)
	if err == nil && w.replicas == p.Spec.ScaledTo() {
		return notFound(p.Spec.Target, "it has %d replicas already", w.replicas)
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
	return w.patch(ctx, change)
}

func (k scale) inject(ctx context.Context, env Env, p Plan) error {
	w, err := pinnedWorkload(ctx, env, p)
	if err != nil {
		return err
	}
	if p.markOn(w) == unmarked {
		if err := k.move(ctx, p, w, p.Replicas, p.Spec.ScaledTo(), applied); err != nil {
			return err
		}
		return notYet("%s still has its %d pods", p.Spec.Target, p.Replicas)
	}
	return k.scaled(env, p, w)
}

func (k scale) scaled(env Env, p Plan, w workload) error {
	switch mark := p.markOn(w); {
	case mark.ended():
		return errFenced
	case mark != applied:
		return notYet("%s has not been scaled", p.Spec.Target)
	case w.replicas != p.Spec.ScaledTo():
		return k.expect(p, w, p.Spec.ScaledTo())
	}
	pods := env.Namespace.Pods(p.Spec.Target)
	if len(pods) > w.replicas {
		return notYet("%s still has pods: %d", p.Spec.Target, len(pods))
	}
	// A new pod that runs and never turns ready may be the very defect, so readiness is left to the judge.
	pods = slices.DeleteFunc(pods, func(pod kube.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	if w.replicas > p.Replicas && len(pods) < w.replicas {
		return notYet("%s has %d of %d pods running", p.Spec.Target, len(pods), w.replicas)
	}
	return nil
}

func (k scale) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	w, err := pinnedWorkload(ctx, env, p)
	if err == nil {
		err = k.scaled(env, p, w)
	}
	if err != nil {
		return evidence.Proof{}, err
	}
	endpoints, err := env.Namespace.ReadyEndpoints(ctx, p.Spec.Target)
	if err != nil {
		return evidence.Proof{}, err
	}
	if endpoints > w.replicas {
		return evidence.Proof{}, notYet("%s still has ready endpoints: %d", p.Spec.Target, endpoints)
	}
	summary := fmt.Sprintf("%s has no pods and no ready endpoints", p.Spec.Target)
	if w.replicas > 0 {
		summary = fmt.Sprintf("the pods of %s went from %d to %d", p.Spec.Target, p.Replicas, w.replicas)
	}
	return evidence.Proof{
		Summary: summary,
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
		if err := w.patch(ctx, p.marking(w, cancelled)); err != nil {
			return evidence.Proof{}, err
		}
		return neverApplied, nil
	case cancelled:
		return neverApplied, nil
	case applied:
		if err := k.move(ctx, p, w, p.Spec.ScaledTo(), p.Replicas, restored); err != nil {
			return evidence.Proof{}, err
		}
		w.ready = 0
	}
	if pods := len(env.Namespace.Pods(p.Spec.Target)); p.Spec.ScaledTo() > p.Replicas && pods > p.Replicas {
		return evidence.Proof{}, notRecovered("%s still has pods: %d", p.Spec.Target, pods)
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

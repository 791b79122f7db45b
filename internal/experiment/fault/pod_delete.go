package fault

import (
	"context"
	"fmt"
	"math"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// podDelete deletes one pod, and leaves its replacement to the workload's controller.
type podDelete struct{}

func (podDelete) plan(_ context.Context, env Env, p *Plan, choice Choice) error {
	for _, pod := range env.Namespace.Pods(p.Spec.Target) {
		p.Pods = append(p.Pods, string(pod.UID))
	}
	_, err := choose(env, p, choice.Pod)
	return err
}

func (podDelete) revalidate(ctx context.Context, env Env, p Plan) error {
	_, err := p.Victim.present(ctx, env)
	return err
}

func (k podDelete) inject(ctx context.Context, env Env, p Plan) error {
	pod, exists, err := p.Victim.read(ctx, env)
	switch {
	case err != nil:
		return err
	case !exists || pod.Terminating():
		return k.wasOurs(ctx, env, p)
	case p.markOn(pod).ended():
		return errFenced
	}
	// The marker outlives the pod, and tells a repeated attempt that this fault deleted it.
	if _, err := claimMarker(ctx, env, p, attempted); err != nil {
		return err
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}}
	if p.Spec.Grace != nil {
		// With a grace period of 0 the pod object vanishes before its process has ended, which would prove nothing.
		options.GracePeriodSeconds = new(max(1, int64(math.Ceil(p.Spec.Grace.Std().Seconds()))))
	}
	if err := env.pods().Delete(ctx, pod.Name, options); apierrors.IsNotFound(err) {
		return changed("pod %s was deleted by someone else", pod.Name)
	} else if err != nil {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}

func (podDelete) wasOurs(ctx context.Context, env Env, p Plan) error {
	n, err := readMarker(ctx, env, p)
	if err == nil && n.mark != attempted {
		return changed("pod %s was deleted or replaced by someone else", p.Victim.Pod)
	}
	return err
}

func (k podDelete) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	pod, exists, err := p.Victim.read(ctx, env)
	switch {
	case err != nil:
		return evidence.Proof{}, err
	case exists && !pod.Terminating():
		return evidence.Proof{}, notYet("pod %s is still there", pod.Name)
	case exists && !leftTheNode(ctx, env, p.Victim):
		return evidence.Proof{}, notYet("pod %s is still terminating", pod.Name)
	}
	if err := k.wasOurs(ctx, env, p); err != nil {
		return evidence.Proof{}, err
	}
	return evidence.Proof{Summary: fmt.Sprintf("pod %s is gone", p.Victim.Pod), Facts: p.Victim.facts()}, nil
}

// leftTheNode reports whether the runtime has taken a pod's network away, which it does after the last of its
// processes has ended. The kubelet takes two seconds more to say so.
func leftTheNode(ctx context.Context, env Env, v Victim) bool {
	watched, err := env.Rig.Activity(ctx, 0)
	_, isThere := watched[v.PodUID]
	return err == nil && !isThere
}

func (k podDelete) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	victim, exists, err := p.Victim.read(ctx, env)
	if err != nil {
		return evidence.Proof{}, err
	}
	if exists && !victim.Terminating() {
		if err := send(ctx, env.pods(), victim.Name, p.marking(victim, cancelled)); err != nil {
			return evidence.Proof{}, err
		}
		return neverApplied, nil
	}
	if err := k.wasOurs(ctx, env, p); err != nil {
		return evidence.Proof{}, err
	}
	for _, pod := range env.Namespace.Pods(p.Spec.Target) {
		if pod.Ready() && !slices.Contains(p.Pods, string(pod.UID)) {
			facts := p.Victim.facts()
			facts["replacement"], facts["replacement_uid"] = field.String(pod.Name), field.String(string(pod.UID))
			return evidence.Proof{Summary: fmt.Sprintf("a replacement, pod %s, is ready", pod.Name), Facts: facts}, nil
		}
	}
	return evidence.Proof{}, notRecovered("no replacement for pod %s is ready", p.Victim.Pod)
}

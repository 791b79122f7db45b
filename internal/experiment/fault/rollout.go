package fault

import (
	"context"
	"fmt"
	"slices"

	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
)

// rollout changes a workload's template, and leaves the rest to the workload's own strategy. The new template has the
// candidate's images, which makes it an upgrade if the workload began on earlier ones.
type rollout struct{}

func (rollout) plan(ctx context.Context, env Env, p *Plan, choice Choice) (err error) {
	if _, err := pinWorkload(ctx, env, p); err != nil {
		return err
	}
	for _, pod := range env.Namespace.Pods(p.Spec.Target) {
		if !pod.Terminating() {
			p.Pods = append(p.Pods, string(pod.UID))
		}
	}
	// The pod whose call a gate holds is the one that has the work, so the fault is in force when its turn has come.
	if _, err := choose(env, p, choice.Pod); err != nil {
		return err
	} else if choice.Pod == "" {
		p.Victim = Victim{}
	}
	p.Images, err = env.Candidate.ImagesOf(p.Spec.Target, env.Objects)
	return err
}

func (rollout) revalidate(ctx context.Context, env Env, p Plan) error {
	_, err := pinnedWorkload(ctx, env, p)
	return err
}

func (k rollout) inject(ctx context.Context, env Env, p Plan) error {
	w, err := pinnedWorkload(ctx, env, p)
	if err == nil && p.markOn(w) == unmarked {
		change := p.marking(w, applied)
		change.Spec.Template = k.template(p, w)
		if err = w.patch(ctx, change); err == nil {
			return notYet("%s has not begun to replace its pods", p.Spec.Target)
		}
	}
	if err == nil {
		_, err = k.confirm(ctx, env, p)
	}
	return err
}

// template marks the new pods, so that it differs even where the images do not.
func (rollout) template(p Plan, w workload) *applycorev1.PodTemplateSpecApplyConfiguration {
	container := func(name string) *applycorev1.ContainerApplyConfiguration {
		return applycorev1.Container().WithName(name).WithImage(p.Images[name].Reference)
	}
	pod := applycorev1.PodSpec()
	for _, c := range w.template.Spec.InitContainers {
		pod.WithInitContainers(container(c.Name))
	}
	for _, c := range w.template.Spec.Containers {
		pod.WithContainers(container(c.Name))
	}
	return applycorev1.PodTemplateSpec().WithAnnotations(map[string]string{p.annotation(): string(applied)}).WithSpec(pod)
}

// confirm is content with the first old pod. Waiting for the last would leave no time to see the work unfinished.
func (rollout) confirm(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	w, err := pinnedWorkload(ctx, env, p)
	switch {
	case err != nil:
		return evidence.Proof{}, err
	case p.markOn(w).ended():
		return evidence.Proof{}, errFenced
	case p.markOn(w) != applied:
		return evidence.Proof{}, notYet("%s has its old template", p.Spec.Target)
	}
	pods := env.Namespace.Pods(p.Spec.Target)
	for _, uid := range p.Pods {
		runs := slices.ContainsFunc(pods, func(pod kube.Pod) bool { return string(pod.UID) == uid && !pod.Terminating() })
		if !runs && (p.Victim.PodUID == "" || p.Victim.PodUID == uid) {
			facts := field.Set{"workload_uid": field.String(p.WorkloadUID), "pod_uid": field.String(uid), "old_pods": field.Int(len(p.Pods))}
			return evidence.Proof{Summary: fmt.Sprintf("%s has begun to replace its pods", p.Spec.Target), Facts: facts}, nil
		}
	}
	return evidence.Proof{}, notYet("%s has not yet stopped the old pod; if a new one needs longer to turn ready, raise `within`", p.Spec.Target)
}

// restore never goes back to the earlier images. A rollout is over when it has finished.
func (k rollout) restore(ctx context.Context, env Env, p Plan) (evidence.Proof, error) {
	w, err := pinnedWorkload(ctx, env, p)
	if err == nil && p.markOn(w) == unmarked {
		err = w.patch(ctx, p.marking(w, cancelled))
	}
	if err != nil {
		return evidence.Proof{}, err
	} else if p.markOn(w) != applied {
		return neverApplied, nil
	}
	var old, ready int
	for _, pod := range env.Namespace.Pods(p.Spec.Target) {
		switch {
		case p.markOn(pod) != applied:
			old++
		case !pod.Ready():
		case !k.runsCandidate(p, pod):
			return evidence.Proof{}, changed("the new pod %s does not run the candidate's images", pod.Name)
		default:
			ready++
		}
	}
	if old > 0 || ready < w.replicas {
		return evidence.Proof{}, notRecovered("%s has %d of %d new pods ready, and old pods left: %d", p.Spec.Target, ready, w.replicas, old)
	}
	return evidence.Proof{
		Summary: fmt.Sprintf("every old pod of %s is gone, and %d of %d new ones are ready", p.Spec.Target, ready, w.replicas),
		Facts:   field.Set{"workload_uid": field.String(p.WorkloadUID), "ready_replicas": field.Int(ready)},
	}, nil
}

func (rollout) runsCandidate(p Plan, pod kube.Pod) bool {
	for name, image := range p.Images {
		if status, _ := pod.Container(name); status.ImageID != image.ID {
			return false
		}
	}
	return true
}

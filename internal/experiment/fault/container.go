package fault

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

// inContainer is the common part of the kinds that the rig applies to the victim's container.
type inContainer struct{ effect rig.Effect }

func (inContainer) afterRig() string { return "its successor has found nothing of the fault left" }

func (k inContainer) plan(ctx context.Context, env Env, p *Plan, choice Choice) error {
	pod, err := choose(env, p, choice.Pod)
	if err != nil {
		return err
	}
	name := p.Spec.Container
	if p.Spec.AnyContainer {
		name = cmp.Or(choice.Container, name)
	}
	container, err := containerOf(pod.ObjectMeta, &pod.Spec, *p, name)
	if err != nil {
		return err
	}
	status, _ := pod.Container(container.Name)
	if status.State.Running == nil {
		return notFound(p.Spec.Target, "container %s is not running", container.Name)
	}
	v := &p.Victim
	v.Container, v.ContainerID, v.MemoryLimit = container.Name, status.ContainerID, container.Resources.Limits.Memory().Value()
	return k.revalidate(ctx, env, *p)
}

func (inContainer) revalidate(ctx context.Context, env Env, p Plan) error {
	pod, err := p.Victim.present(ctx, env)
	if err == nil && p.Victim.exited(pod) {
		return changed("container %s of pod %s has restarted", p.Victim.Container, p.Victim.Pod)
	}
	return err
}

func (v Victim) exited(pod kube.Pod) bool {
	status, _ := pod.Container(v.Container)
	return status.ContainerID != v.ContainerID || status.State.Running == nil
}

func (k inContainer) inject(ctx context.Context, env Env, p Plan) error {
	if _, err := p.Victim.present(ctx, env); err != nil {
		return err
	}
	report, err := k.order(ctx, env, p, rig.Inject)
	return cmp.Or(err, inForce(report.State))
}

// undo restores, and leaves the proof to the kind unless the container has been replaced.
func (k inContainer) undo(ctx context.Context, env Env, p Plan, prove func(rig.ContainerFault, field.Set) (string, error)) (evidence.Proof, error) {
	// The undo comes first, since it needs nothing of the pod.
	report, err := k.order(ctx, env, p, rig.Restore)
	if err != nil {
		return evidence.Proof{}, err
	}
	v := p.Victim
	pod, err := v.present(ctx, env)
	if p.wentWithItsPod(err) {
		return evidence.Proof{Summary: fmt.Sprintf("another fault has taken pod %s away", v.Pod), Facts: v.facts()}, lapse(report.State)
	} else if err != nil {
		return evidence.Proof{}, err
	}
	status, _ := pod.Container(v.Container)
	proof := evidence.Proof{Facts: v.facts()}
	switch {
	case v.exited(pod) && status.Ready:
		proof.Summary = fmt.Sprintf("a new container %s is ready in pod %s", v.Container, v.Pod)
		proof.Facts["replacement_container_id"] = field.String(status.ContainerID)
	case v.exited(pod) || report.Exited:
		return evidence.Proof{}, notRecovered("container %s of pod %s has exited, and no new one is ready", v.Container, v.Pod)
	default:
		if proof.Summary, err = prove(report, proof.Facts); err != nil {
			return evidence.Proof{}, err
		}
	}
	return proof, lapse(report.State)
}

// wentWithItsPod reports whether an error says only that the victim is gone, as the scenario meant it to be.
func (p Plan) wentWithItsPod(err error) bool {
	finding, _ := verdict.AsFinding(err)
	return p.MayBeReplaced && finding.Code == verdict.TargetChanged
}

func (k inContainer) order(ctx context.Context, env Env, p Plan, verb rig.Verb) (rig.ContainerFault, error) {
	v := p.Victim
	order := rig.Order{Verb: verb, ID: p.ID, Effect: k.effect, Pod: v.PodUID, Container: v.ContainerID, Lease: env.Lease, Limit: v.MemoryLimit, Millicores: int64(p.Spec.Limit)}
	for _, headroom := range p.Spec.Headroom {
		order.Headroom = append(order.Headroom, int64(headroom))
	}
	if err := p.checkRig(env); err != nil {
		return rig.ContainerFault{}, err
	}
	return env.Rig.Container(ctx, order)
}

// leased is the common part of the lasting kinds. The rig undoes them if the lease expires.
type leased struct{ inContainer }

func (k leased) renew(ctx context.Context, env Env, p Plan) error {
	report, err := k.order(ctx, env, p, rig.Renew)
	if err == nil && !p.MayBeReplaced {
		_, err = p.Victim.present(ctx, env)
	}
	return cmp.Or(err, lapse(report.State))
}

// measure reads a fault that must be in force.
func (k leased) measure(ctx context.Context, env Env, p Plan) (rig.ContainerFault, error) {
	report, err := k.order(ctx, env, p, rig.Read)
	return report, cmp.Or(err, inForce(report.State))
}

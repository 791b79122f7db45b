package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// inContainer is the common part of the kinds that the rig applies inside the victim's container.
type inContainer struct{ effect rig.Effect }

// HasRig reports whether the rig's program can be run in a container.
func HasRig(c corev1.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == rig.BinDir })
}

func (k inContainer) plan(ctx context.Context, env Env, p *Plan, victim string) error {
	pod, err := choose(env, p, victim)
	if err != nil {
		return err
	}
	container, err := containerOf(&pod.Spec, *p)
	if err != nil {
		return err
	}
	status, _ := pod.Container(container.Name)
	switch {
	case !HasRig(*container):
		return notFound(p.Spec.Target, "container %s does not have the rig's volume", container.Name)
	case status.State.Running == nil:
		return notFound(p.Spec.Target, "container %s is not running", container.Name)
	}
	v := &p.Victim
	v.Container, v.ContainerID, v.MemoryLimit = container.Name, status.ContainerID, container.Resources.Limits.Memory().Value()
	if v.Process, err = execRig[rig.Target](ctx, env, *v, rig.IdentifyCommand()); err != nil {
		return err
	}
	if v.Process.PodUID != v.PodUID {
		return changed("pod %s was replaced", v.Pod)
	}
	// The container is the same before and after, so the process that answered is its own.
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
	report, err := k.deliver(ctx, env, p, rig.Inject)
	if err == nil && report.State == rig.Unknown && k.effect != rig.Kill {
		// The first call only started the holder, which now needs the order.
		report, err = sendToHolder(ctx, env, p, k.order(env, p, rig.Inject))
	}
	return cmp.Or(err, inForce(report.State))
}

// undo restores, and leaves the proof to the kind unless the container has been replaced.
func (k inContainer) undo(ctx context.Context, env Env, p Plan, prove func(rig.ContainerFault, field.Set) (string, error)) (evidence.Proof, error) {
	v := p.Victim
	pod, err := v.present(ctx, env)
	if err != nil {
		return evidence.Proof{}, err
	}
	status, _ := pod.Container(v.Container)
	awaited := notRecovered("container %s of pod %s has exited, and no new one is ready", v.Container, v.Pod)
	if v.exited(pod) && !status.Ready {
		return evidence.Proof{}, awaited
	}
	report, err := k.deliver(ctx, env, p, rig.Restore)
	if err != nil {
		return evidence.Proof{}, err
	}
	proof := evidence.Proof{Facts: v.facts()}
	switch {
	case v.exited(pod):
		proof.Summary = fmt.Sprintf("a new container %s is ready in pod %s", v.Container, v.Pod)
		proof.Facts["replacement_container_id"] = field.String(status.ContainerID)
	case report.Exited:
		return evidence.Proof{}, awaited
	default:
		if proof.Summary, err = prove(report, proof.Facts); err != nil {
			return evidence.Proof{}, err
		}
	}
	return proof, lapse(report.State)
}

func (inContainer) order(env Env, p Plan, verb rig.Verb) rig.Order {
	token := env.Rig.HolderToken(p.ID)
	order := rig.Order{
		Verb: verb, ID: p.ID, Target: p.Victim.Process, Lease: env.Lease,
		Limit: p.Victim.MemoryLimit, Token: token, TokenHash: rig.HashToken(token),
	}
	for _, headroom := range p.Spec.Headroom {
		order.Headroom = append(order.Headroom, int64(headroom))
	}
	return order
}

// deliver turns to exec only when no holder answers: beside a ballast, a new process could set off the
// OOM kill that the experiment is watching for.
func (k inContainer) deliver(ctx context.Context, env Env, p Plan, verb rig.Verb) (rig.ContainerFault, error) {
	pod, err := p.Victim.present(ctx, env)
	if err != nil {
		return rig.ContainerFault{}, err
	}
	order := k.order(env, p, verb)
	if k.effect != rig.Kill && !p.Victim.exited(pod) {
		for range 3 {
			report, err := sendToHolder(ctx, env, p, order)
			if _, refused := errors.AsType[*rig.Problem](err); err == nil || refused {
				return report, err
			}
		}
	}
	if status, _ := pod.Container(p.Victim.Container); status.State.Running == nil {
		return rig.ContainerFault{}, notYet("container %s of pod %s is not running", p.Victim.Container, p.Victim.Pod)
	}
	return execRig[rig.ContainerFault](ctx, env, p.Victim, order.Command(k.effect))
}

func sendToHolder(ctx context.Context, env Env, p Plan, order rig.Order) (rig.ContainerFault, error) {
	conn, err := env.Namespace.Dial(ctx, p.Victim.Pod, rig.HolderPort)
	if err != nil {
		return rig.ContainerFault{}, err
	}
	defer func() { _ = conn.Close() }()
	report, err := order.Send(ctx, conn)
	return report, withoutDetail(err, p.Victim)
}

// execRig runs the rig's helper in the victim. It ignores the exit code, since a kill also ends the helper.
func execRig[T any](ctx context.Context, env Env, v Victim, command []string) (result T, err error) {
	output, err := env.Namespace.Exec(ctx, v.Pod, v.Container, command, nil)
	if err != nil {
		return result, err
	}
	result, err = rig.Parse[T](output.Stdout)
	return result, withoutDetail(err, v)
}

// withoutDetail moves a problem's own text out of the finding and into the local log. The text comes from the
// application's container, so it must not reach evidence.
func withoutDetail(err error, v Victim) error {
	problem, ok := errors.AsType[*rig.Problem](err)
	if !ok {
		return err
	}
	what := "could not do its work there; the log says why"
	if problem.Kind == rig.WrongTarget {
		what = "found another pod, process or memory limit than was planned"
	}
	return fmt.Errorf("%w: %q", rig.Problemf(problem.Kind, "the rig in pod %s %s", v.Pod, what), problem.Detail)
}

// leased is the common part of the lasting kinds. A holder process in the container applies them, and undoes them if the
// lease expires.
type leased struct{ inContainer }

func (k leased) renew(ctx context.Context, env Env, p Plan) error {
	pod, err := p.Victim.present(ctx, env)
	if err != nil || p.Victim.exited(pod) {
		// A fault that ended because its container exited has had its effect, so it did not lapse.
		return err
	}
	report, err := k.deliver(ctx, env, p, rig.Renew)
	return cmp.Or(err, lapse(report.State))
}

// measure reads a fault that must be in force.
func (k leased) measure(ctx context.Context, env Env, p Plan) (rig.ContainerFault, error) {
	report, err := k.deliver(ctx, env, p, rig.Read)
	return report, cmp.Or(err, inForce(report.State))
}

package live

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// dispatchTime is how long work that has been started may take to reach one of the target's replicas.
const dispatchTime = 5 * time.Second

// victim picks the pod to hit: the one that is named, or that the gate holds, or that has done the most work.
// It is empty where the oldest pod will do.
func (d *driver) victim(ctx context.Context, named func(pod string) bool) (string, error) {
	if !d.spec.Kind.HasVictim() {
		return "", nil
	}
	pods := slices.DeleteFunc(d.ns.kube.Pods(d.spec.Target), func(pod kube.Pod) bool {
		return pod.Terminating() || pod.Status.Phase != corev1.PodRunning
	})
	var name string
	if named != nil {
		i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return named(pod.Name) })
		if i < 0 {
			return "", verdict.Found(verdict.TargetNotFound, "the fault's pod expression names no running pod of %s", d.spec.Target)
		}
		name = pods[i].Name
	}
	holder, err := d.gate.holder(ctx, pods)
	if err != nil || holder != "" && (name == "" || name == holder) {
		return holder, err
	}
	since, allStarted := d.ops.began()
	if len(pods) < 2 || since.IsZero() {
		return name, nil
	}
	// A gate's caller must not be kept waiting, and work that starts later can reach any replica.
	var timeout time.Duration
	if allStarted && !d.gate.active() {
		timeout = dispatchTime
	}
	replicas, err := traffic{ns: d.ns, work: d.ops.workProbes(), target: d.spec.Target, pods: pods, since: since}.await(ctx, timeout)
	if err != nil {
		return "", err
	}
	victim, err := fault.PickVictim(d.spec.Target, replicas, name)
	if !allStarted {
		return victim, nil
	}
	return victim, err
}

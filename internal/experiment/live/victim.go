package live

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// dispatchTime is how long work that has been started may take to reach one of the target's replicas.
const dispatchTime = 5 * time.Second

// victim picks the pod to hit: the one that is named, or that the gate holds, or that has done the most work.
// It is empty where the oldest pod will do.
func (d *driver) victim(ctx context.Context, in scenarios.Injection, named func(pod string) bool) (choice fault.Choice, err error) {
	gate := gateOf(d.ns, in)
	pods := slices.DeleteFunc(d.ns.kube.Pods(in.Fault.Target), func(pod kube.Pod) bool {
		return pod.Terminating() || pod.Status.Phase != corev1.PodRunning
	})
	if !in.Fault.Kind.HasVictim() {
		return gate.holder(ctx, pods)
	}
	if named != nil {
		i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return named(pod.Name) })
		if i < 0 {
			return choice, verdict.Found(verdict.TargetNotFound, "the fault's pod expression names no running pod of %s", in.Fault.Target)
		}
		choice.Pod = pods[i].Name
	}
	holder, err := gate.holder(ctx, pods)
	if err != nil || holder.Pod != "" && (choice.Pod == "" || choice.Pod == holder.Pod) {
		return holder, err
	}
	since, allStarted := d.ops.began()
	if len(pods) < 2 || since.IsZero() {
		return choice, nil
	}
	// A gate's caller must not be kept waiting, and work that starts later can reach any replica.
	var timeout time.Duration
	if allStarted && !gate.active() {
		timeout = dispatchTime
	}
	replicas, err := survey{ns: d.ns, work: d.ops.workProbes(), target: in.Fault.Target, pods: pods, since: since}.await(ctx, timeout)
	if err != nil {
		return choice, err
	}
	choice.Pod, err = fault.PickVictim(in.Fault.Target, replicas, choice.Pod)
	if !allStarted {
		return choice, nil
	}
	return choice, err
}

// A survey measures which of a target's pods have taken part in the work since it began.
type survey struct {
	ns *Namespace
	// work are the probes that give the application work.
	work   []scenarios.Probe
	target scenarios.Workload
	pods   []kube.Pod
	since  time.Time
}

// await measures until some replica has taken part, or the timeout has passed.
func (t survey) await(ctx context.Context, timeout time.Duration) (replicas []fault.Replica, err error) {
	deadline := time.Now().Add(timeout)
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		replicas, err = t.measure(ctx)
		return time.Now().After(deadline) || slices.ContainsFunc(replicas, func(r fault.Replica) bool { return r.Involvement > fault.Silent }), err
	})
	return replicas, err
}

func (t survey) measure(ctx context.Context) ([]fault.Replica, error) {
	activity, err := t.ns.rig.Activity(ctx, time.Since(t.since))
	if err != nil {
		return nil, err
	}
	replicas := make([]fault.Replica, len(t.pods))
	for i, pod := range t.pods {
		replicas[i] = t.replica(pod, activity[string(pod.UID)])
	}
	// A command leaves no trace on the network. It runs in the pod that it names, or else in the oldest.
	for _, p := range t.work {
		for i, pod := range t.pods {
			switch reach := p.Reach(); {
			case reach.Target != t.target:
			case reach.Pod == pod.Name, reach.Pod == "" && i == 0:
				replicas[i].Involvement = fault.Talked
			case strings.Contains(reach.Pod, "${"):
				replicas[i].Involvement = max(replicas[i].Involvement, fault.Probed)
			}
		}
	}
	status, err := t.ns.rig.Status(ctx)
	if err != nil {
		return nil, err
	}
	for i, pod := range t.pods {
		for _, tally := range status.Witnesses {
			if tally.Callers[string(pod.UID)] > 0 {
				replicas[i] = fault.Replica{Name: pod.Name, Involvement: fault.CalledWitness}
			}
		}
	}
	return replicas, nil
}

func (t survey) replica(pod kube.Pod, activity rig.Activity) fault.Replica {
	replica := fault.Replica{Name: pod.Name, Partners: len(activity.Partners)}
	// Whether a probe shows anything depends on whether probes can bring work to several replicas.
	spread := len(t.work) > 1 || slices.ContainsFunc(t.work, func(p scenarios.Probe) bool {
		return p.Repeat != nil || p.Reach().Each != scenarios.Workload{}
	})
	switch {
	case len(activity.Partners) > 0:
		replica.Involvement = fault.Talked
	case activity.Probed && spread:
		replica.Involvement = fault.Reached
	case activity.Probed:
		replica.Involvement = fault.Probed
	}
	if slices.ContainsFunc(t.pods, func(other kube.Pod) bool { return slices.Contains(activity.Partners, string(other.UID)) }) {
		replica.Partners = 0
	}
	return replica
}

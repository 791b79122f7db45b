package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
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

// traffic measures which of a target's pods have taken part in the work since it began.
type traffic struct {
	ns *Namespace
	// work are the probes that give the application work.
	work   []scenarios.Probe
	target scenarios.Workload
	pods   []kube.Pod
	since  time.Time
}

// await measures until some replica has taken part, or the timeout has passed.
func (t traffic) await(ctx context.Context, timeout time.Duration) (replicas []fault.Replica, err error) {
	deadline := time.Now().Add(timeout)
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		replicas, err = t.measure(ctx)
		return time.Now().After(deadline) || slices.ContainsFunc(replicas, func(r fault.Replica) bool { return r.Involvement > fault.Silent }), err
	})
	return replicas, err
}

func (t traffic) measure(ctx context.Context) ([]fault.Replica, error) {
	byPeer, err := t.involvementByPeer(ctx)
	if err != nil {
		return nil, err
	}
	replicas := make([]fault.Replica, len(t.pods))
	var group errgroup.Group
	for i, pod := range t.pods {
		group.Go(func() (err error) {
			replicas[i], err = t.measurePod(ctx, pod, byPeer)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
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
			if tally.Callers[pod.Status.PodIP] > 0 {
				replicas[i] = fault.Replica{Name: pod.Name, Involvement: fault.CalledWitness}
			}
		}
	}
	return replicas, nil
}

// involvementByPeer says what traffic with each address shows about a pod. The kubelet's probes, DNS and the
// API server are left out, since an idle pod has those too.
func (t traffic) involvementByPeer(ctx context.Context) (map[string]fault.Involvement, error) {
	services, err := t.ns.kube.Core().Services(t.ns.kube.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the Services: %w", err)
	}
	pods, err := t.ns.kube.Core().Pods(t.ns.kube.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	byPeer := map[string]fault.Involvement{}
	for _, service := range services.Items {
		byPeer[service.Spec.ClusterIP] = fault.Talked
	}
	for _, outside := range t.ns.config.Deployment.Plan.Egress {
		for _, ip := range outside.IPs {
			byPeer[ip.String()] = fault.Talked
		}
	}
	for _, pod := range pods.Items {
		byPeer[pod.Status.PodIP] = fault.Talked
		if pod.Name == manifest.RigName {
			byPeer[pod.Status.PodIP] = t.rigInvolvement()
		}
	}
	return byPeer, nil
}

// rigInvolvement says what a connection from the rig shows. That depends on whether the rig can bring
// work to several replicas.
func (t traffic) rigInvolvement() fault.Involvement {
	spread := len(t.work) > 1 || slices.ContainsFunc(t.work, func(p scenarios.Probe) bool {
		return p.Repeat != nil || p.Reach().Each != scenarios.Workload{}
	})
	for _, link := range t.ns.project.Links {
		_, toWitness := t.ns.project.Witnesses[link.To.Host]
		spread = spread || !toWitness
	}
	if spread {
		return fault.Reached
	}
	return fault.Probed
}

func (t traffic) measurePod(ctx context.Context, pod kube.Pod, byPeer map[string]fault.Involvement) (fault.Replica, error) {
	// A pod's containers share its network, so any that can run the rig will do.
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		status, _ := pod.Container(c.Name)
		return status.State.Running != nil && fault.HasRig(c)
	})
	if i < 0 {
		return fault.Replica{Name: pod.Name, Involvement: fault.Unmeasured}, nil
	}
	output, execErr := t.ns.kube.Exec(ctx, pod.Name, pod.Spec.Containers[i].Name, rig.PeersCommand(), nil)
	peers, err := rig.Parse[rig.Peers](output.Stdout)
	if err := errors.Join(execErr, err); err != nil {
		return fault.Replica{}, fmt.Errorf("ask pod %s whom it has spoken to: %w", pod.Name, err)
	}
	replica, shares := fault.Replica{Name: pod.Name}, false
	for address, ago := range peers {
		ip := address.String()
		if ip == pod.Status.PodIP || ago > time.Since(t.since) {
			continue
		}
		replica.Involvement = max(replica.Involvement, byPeer[ip])
		if byPeer[ip] == fault.Talked {
			replica.Partners++
		}
		shares = shares || slices.ContainsFunc(t.pods, func(other kube.Pod) bool { return other.Status.PodIP == ip })
	}
	if shares {
		replica.Partners = 0
	}
	return replica, nil
}

package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// awaitParts measures until some replica has taken part in the work, or the patience has run out.
func (l *Environment) awaitParts(ctx context.Context, pods []kube.Pod, since time.Time, patience time.Duration) (replicas []fault.Replica, err error) {
	deadline := time.Now().Add(patience)
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		replicas, err = l.measureParts(ctx, pods, since)
		return time.Now().After(deadline) || slices.ContainsFunc(replicas, func(r fault.Replica) bool { return r.Part > fault.Silent }), err
	})
	return replicas, err
}

// measureParts says what each pod has had to do with the work that began at the given time.
func (l *Environment) measureParts(ctx context.Context, pods []kube.Pod, since time.Time) ([]fault.Replica, error) {
	meanings, err := l.peerMeanings(ctx)
	if err != nil {
		return nil, err
	}
	replicas := make([]fault.Replica, len(pods))
	var group errgroup.Group
	for i, pod := range pods {
		group.Go(func() (err error) {
			replicas[i], err = l.measureTraffic(ctx, pod, pods, since, meanings)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// A command leaves no trace on the network. It runs in the oldest pod.
	if slices.ContainsFunc(l.actions(), func(p scenarios.Probe) bool {
		return p.Exec != nil && p.Exec.Target == l.scenario.Fault.Target
	}) {
		replicas[0].Part = fault.Talked
	}
	status, err := l.rig.Status(ctx)
	if err != nil {
		return nil, err
	}
	for i, pod := range pods {
		for _, tally := range status.Witnesses {
			if tally.Callers[pod.Status.PodIP] > 0 {
				replicas[i] = fault.Replica{Name: pod.Name, Part: fault.CalledWitness}
			}
		}
	}
	return replicas, nil
}

// peerMeanings says what traffic with each address shows. The kubelet's probes, DNS and the API server are
// left out, since an idle pod has those too.
func (l *Environment) peerMeanings(ctx context.Context) (map[string]fault.Part, error) {
	services, err := l.namespace.Core().Services(l.namespace.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the Services: %w", err)
	}
	pods, err := l.namespace.Core().Pods(l.namespace.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	meanings := map[string]fault.Part{}
	for _, service := range services.Items {
		meanings[service.Spec.ClusterIP] = fault.Talked
	}
	for _, outside := range l.config.Deployment.Plan.Egress {
		for _, ip := range outside.IPs {
			meanings[ip.String()] = fault.Talked
		}
	}
	for _, pod := range pods.Items {
		meanings[pod.Status.PodIP] = fault.Talked
		if pod.Name == manifest.RigName {
			meanings[pod.Status.PodIP] = l.rigMeaning()
		}
	}
	return meanings, nil
}

// rigMeaning says what a connection from the rig shows, given whether the rig can bring work to several replicas.
func (l *Environment) rigMeaning() fault.Part {
	actions := l.actions()
	spread := len(actions) > 1 || slices.ContainsFunc(actions, func(p scenarios.Probe) bool {
		return p.Repeat != nil || p.HTTP != nil && p.HTTP.Each != scenarios.Workload{}
	})
	for _, link := range l.project.Links {
		_, toWitness := l.project.Witnesses[link.To.Host]
		spread = spread || !toWitness
	}
	if spread {
		return fault.Reached
	}
	return fault.Probed
}

// actions lists the probes with which the scenario gives the application work.
func (l *Environment) actions() (probes []scenarios.Probe) {
	for alias := range judge.Operations(l.scenario) {
		probes = append(probes, l.definition(alias).Start...)
	}
	for _, step := range l.scenario.Steps {
		if step.Do != nil {
			probes = append(probes, *step.Do)
		}
	}
	return probes
}

func (l *Environment) measureTraffic(ctx context.Context, pod kube.Pod, fellows []kube.Pod, since time.Time, meanings map[string]fault.Part) (fault.Replica, error) {
	// A pod's containers share its network, so any that can run the rig will do.
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		status, _ := pod.Container(c.Name)
		return status.State.Running != nil && fault.HasRig(c)
	})
	if i < 0 {
		return fault.Replica{Name: pod.Name, Part: fault.Unmeasured}, nil
	}
	output, execErr := l.namespace.Exec(ctx, pod.Name, pod.Spec.Containers[i].Name, rig.PeersCommand(), nil)
	peers, err := rig.Parse[rig.Peers](output.Stdout)
	if err := errors.Join(execErr, err); err != nil {
		return fault.Replica{}, fmt.Errorf("ask pod %s whom it has spoken to: %w", pod.Name, err)
	}
	replica, shares := fault.Replica{Name: pod.Name}, false
	for address, ago := range peers {
		ip := address.String()
		if ip == pod.Status.PodIP || ago > time.Since(since) {
			continue
		}
		replica.Part = max(replica.Part, meanings[ip])
		if meanings[ip] == fault.Talked {
			replica.Partners++
		}
		shares = shares || slices.ContainsFunc(fellows, func(fellow kube.Pod) bool { return fellow.Status.PodIP == ip })
	}
	if shares {
		replica.Partners = 0
	}
	return replica, nil
}

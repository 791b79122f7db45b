package live

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// dispatchTime is how long work that has been started may take to reach one of the target's replicas.
const dispatchTime = 5 * time.Second

// Plan picks the exact target.
func (l *Environment) Plan(ctx context.Context, named func(pod string) bool) (experiment.Plan, error) {
	if err := l.connect(ctx); err != nil {
		return nil, err
	}
	victim, err := l.victim(ctx, named)
	if err != nil {
		return nil, err
	}
	plan, err := fault.Prepare(ctx, l.faultEnv(nil), *l.scenario.Fault, faultID, victim)
	if err != nil {
		return nil, err
	}
	return json.Marshal(plan)
}

// victim is empty where the oldest pod will do.
func (l *Environment) victim(ctx context.Context, named func(pod string) bool) (string, error) {
	spec := l.scenario.Fault
	if !spec.Kind.HasVictim() {
		return "", nil
	}
	pods := slices.DeleteFunc(l.namespace.Pods(spec.Target), func(pod kube.Pod) bool {
		return pod.Terminating() || pod.Status.Phase != corev1.PodRunning
	})
	var name string
	if named != nil {
		i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return named(pod.Name) })
		if i < 0 {
			return "", verdict.Found(verdict.TargetNotFound, "the fault's pod expression names no running pod of %s", spec.Target)
		}
		name = pods[i].Name
	}
	holder, err := l.gateHolder(ctx, pods)
	if err != nil || holder != "" && (name == "" || name == holder) {
		return holder, err
	}
	since, allStarted := l.workBegan()
	if len(pods) < 2 || since.IsZero() {
		return name, nil
	}
	// A gate's caller must not be kept waiting, and work that starts later can reach any replica.
	var patience time.Duration
	if allStarted && !l.gated() {
		patience = dispatchTime
	}
	replicas, err := l.awaitParts(ctx, pods, since, patience)
	if err != nil {
		return "", err
	}
	victim, err := fault.PickVictim(spec.Target, replicas, name)
	if !allStarted {
		return victim, nil
	}
	return victim, err
}

// gateHolder names the pod whose call the gate holds, if it is one of these.
func (l *Environment) gateHolder(ctx context.Context, pods []kube.Pod) (string, error) {
	if !l.gated() {
		return "", nil
	}
	gate, err := l.rig.Await(ctx, gateID)
	if i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return pod.Status.PodIP == gate.Caller }); err == nil && i >= 0 {
		return pods[i].Name, nil
	}
	return "", err
}

// workBegan is when the first of the scenario's operations started, and whether all of them have.
func (l *Environment) workBegan() (first time.Time, all bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.state.Operations {
		if !o.Started.IsZero() && (first.IsZero() || o.Started.Before(first)) {
			first = o.Started
		}
	}
	return first, len(l.state.Operations) == len(judge.Operations(l.scenario))
}

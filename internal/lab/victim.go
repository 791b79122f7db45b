package lab

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/fault"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/verdict"
)

// Plan picks the exact target.
func (l *Lab) Plan(ctx context.Context, named func(pod string) bool) (experiment.Plan, error) {
	if err := l.connect(ctx); err != nil {
		return nil, err
	}
	victim, err := l.victim(ctx, named)
	if err != nil {
		return nil, err
	}
	plan, err := fault.Prepare(ctx, l.faultEnv(nil), *l.config.Scenario.Fault, faultID, victim)
	if err != nil {
		return nil, err
	}
	return json.Marshal(plan)
}

// victim is empty where the oldest pod will do.
func (l *Lab) victim(ctx context.Context, named func(pod string) bool) (string, error) {
	target := l.config.Scenario.Fault.Target
	pods := l.namespace.Pods(target)
	if named != nil {
		i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return named(pod.Name) })
		if i < 0 {
			return "", verdict.Found(verdict.TargetNotFound, "the fault's pod expression names no pod of %s", target)
		}
		return pods[i].Name, nil
	}
	if !l.gated() {
		return "", nil
	}
	gate, err := l.rig.Await(ctx, gateID)
	if i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return pod.Status.PodIP == gate.Caller }); err == nil && i >= 0 {
		return pods[i].Name, nil
	}
	return "", err
}

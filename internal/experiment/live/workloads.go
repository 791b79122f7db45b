package live

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// workloadsOf lists every object that makes pods, since any of them can crash.
func workloadsOf(objects manifest.Objects) (workloads []scenarios.Workload) {
	for _, o := range objects {
		if o.MakesPods() {
			workloads = append(workloads, scenarios.Workload{Kind: o.GetKind(), Name: o.GetName()})
		}
	}
	return workloads
}

// add sums, because workloads of two kinds may share a name.
func add(fields field.Set, name string, n int) {
	sum, _ := fields[name].Number()
	fields[name] = field.Int(int(sum) + n)
}

func (l *Environment) observeWorkloads() field.Set {
	if !l.namespace.Live() {
		return nil
	}
	fields := countFrom(l.read().Zero, l.workloadCounters())
	for _, w := range l.workloads {
		add(fields, field.OfWorkload(w.Name, field.Ready), l.namespace.Ready(w))
		add(fields, field.OfWorkload(w.Name, field.Unready), unready(w, l.namespace.Pods(w)))
	}
	for total, figure := range map[string]string{field.ReadyWorkers: field.Ready, field.WorkerRestarts: field.Restarts, field.OOMEvents: field.OOMEvents} {
		for _, w := range l.project.Workers {
			n, _ := fields[field.OfWorkload(w.Name, figure)].Number()
			add(fields, total, int(n))
		}
	}
	return fields
}

// unready counts the pods that should be ready and are not. A Job's pods come and go, and a Deployment
// replaces a pod that has failed or is terminating without waiting for it.
func unready(w scenarios.Workload, pods []kube.Pod) (count int) {
	if w.Kind == "Job" || w.Kind == "CronJob" {
		return 0
	}
	for _, pod := range pods {
		replaced := w.Kind == "Deployment" && (pod.Terminating() || pod.Status.Phase == corev1.PodFailed)
		if !pod.Ready() && !replaced && pod.Status.Phase != corev1.PodSucceeded {
			count++
		}
	}
	return count
}

// workloadCounters counts since the namespace was made. The kubelet misses an OOM kill that restarts
// nothing, and the cgroup's counter goes with its container, so each container counts by the higher.
func (l *Environment) workloadCounters() field.Set {
	l.mu.Lock()
	defer l.mu.Unlock()
	fields := field.Set{}
	for _, w := range l.workloads {
		tally, kills, total := l.namespace.Tally(w), map[string]int{}, 0
		maps.Copy(kills, l.state.OOMKills[w.String()])
		for _, container := range tally.OOMKilled {
			kills[container] = max(1, kills[container])
		}
		for _, n := range kills {
			total += n
		}
		add(fields, field.OfWorkload(w.Name, field.Restarts), tally.Restarts)
		add(fields, field.OfWorkload(w.Name, field.OOMEvents), total)
	}
	return fields
}

func (l *Environment) readOOMCounters(ctx context.Context) error {
	var group errgroup.Group
	for _, w := range l.project.Workers {
		for _, pod := range l.namespace.Pods(w) {
			for _, container := range pod.Status.ContainerStatuses {
				if container.State.Running != nil && !pod.Terminating() {
					group.Go(func() error { return l.readOOMCounter(ctx, w, pod, container.Name, container.ContainerID) })
				}
			}
		}
	}
	return group.Wait()
}

func (l *Environment) readOOMCounter(ctx context.Context, w scenarios.Workload, pod kube.Pod, container, id string) error {
	output, execErr := l.namespace.Exec(ctx, pod.Name, container, rig.CgroupCommand(), nil)
	cgroup, err := rig.ParseCgroup(output.Stdout)
	if err := errors.Join(execErr, err); err != nil {
		if now, exists := l.namespace.Pod(pod.Name); !exists || now.UID != pod.UID || now.Terminating() {
			return nil // the counter went with its pod, and the kubelet's word is all that is left
		}
		return fmt.Errorf("read the OOM counter of pod %s: %w", pod.Name, err)
	} else if cgroup.OOMKills == 0 {
		return nil
	}
	return l.change(func(s *state) {
		if s.OOMKills[w.String()] == nil {
			s.OOMKills[w.String()] = map[string]int{}
		}
		s.OOMKills[w.String()][id] = cgroup.OOMKills
	})
}

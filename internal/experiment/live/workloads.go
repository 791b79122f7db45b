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
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// workloads derives the harness's fields about pods: how many are ready, have restarted or were OOM-killed.
type workloads struct {
	ns *Namespace
	// all lists every object that makes pods, since any of them can crash.
	all []scenarios.Workload
}

func newWorkloads(ns *Namespace) workloads {
	ws := workloads{ns: ns}
	for _, o := range ns.config.Deployment.Objects {
		if o.MakesPods() {
			ws.all = append(ws.all, scenarios.Workload{Kind: o.GetKind(), Name: o.GetName()})
		}
	}
	return ws
}

// add sums, because workloads of two kinds may share a name.
func add(fields field.Set, name string, n int) {
	sum, _ := fields[name].Number()
	fields[name] = field.Int(int(sum) + n)
}

// fields is empty while the watch is broken, because its answers may then be stale.
func (ws workloads) fields() field.Set {
	if !ws.ns.kube.Live() {
		return nil
	}
	fields := countFrom(ws.ns.store.read().Zero, ws.counters())
	for _, w := range ws.all {
		add(fields, field.OfWorkload(w.Name, field.Ready), ws.ns.kube.Ready(w))
		add(fields, field.OfWorkload(w.Name, field.Unready), unready(w, ws.ns.kube.Pods(w)))
	}
	for total, figure := range map[string]string{field.ReadyWorkers: field.Ready, field.WorkerRestarts: field.Restarts, field.OOMEvents: field.OOMEvents} {
		for _, w := range ws.ns.project.Workers {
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

// counters counts since the namespace was made. The kubelet misses an OOM kill that restarts
// nothing, and the cgroup's counter goes with its container, so each container counts with the higher of the two.
func (ws workloads) counters() field.Set {
	fields := field.Set{}
	for _, w := range ws.all {
		tally, kills, total := ws.ns.kube.Tally(w), map[string]int{}, 0
		ws.ns.store.locked(func(s *state) { maps.Copy(kills, s.OOMKills[w.String()]) })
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

func (ws workloads) readOOMCounters(ctx context.Context) error {
	var group errgroup.Group
	for _, w := range ws.ns.project.Workers {
		for _, pod := range ws.ns.kube.Pods(w) {
			for _, container := range pod.Status.ContainerStatuses {
				if container.State.Running != nil && !pod.Terminating() {
					group.Go(func() error { return ws.readOOMCounter(ctx, w, pod, container.Name, container.ContainerID) })
				}
			}
		}
	}
	return group.Wait()
}

func (ws workloads) readOOMCounter(ctx context.Context, w scenarios.Workload, pod kube.Pod, container, id string) error {
	output, execErr := ws.ns.kube.Exec(ctx, pod.Name, container, rig.CgroupCommand(), nil)
	cgroup, err := rig.Parse[rig.Cgroup](output.Stdout)
	if err := errors.Join(execErr, err); err != nil {
		if now, exists := ws.ns.kube.Pod(pod.Name); !exists || now.UID != pod.UID || now.Terminating() {
			return nil // the counter went with its pod, so only the kubelet's report is left
		}
		return fmt.Errorf("read the OOM counter of pod %s: %w", pod.Name, err)
	} else if cgroup.OOMKills == 0 {
		return nil
	}
	return ws.ns.store.change(func(s *state) {
		if s.OOMKills[w.String()] == nil {
			s.OOMKills[w.String()] = map[string]int{}
		}
		s.OOMKills[w.String()][id] = cgroup.OOMKills
	})
}

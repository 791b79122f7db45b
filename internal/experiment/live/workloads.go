package live

import (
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
func (ws workloads) fields(status rig.Status) field.Set {
	if !ws.ns.kube.Live() {
		return nil
	}
	fields := countFrom(ws.ns.store.read().Zero, ws.counters(status))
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
	doubt(fields, field.OOMEvents, ws.ns.project.Workers...)
	for _, w := range ws.all {
		doubt(fields, field.OfWorkload(w.Name, field.OOMEvents), w)
		delete(fields, field.OfWorkload(w.Name, unexplained))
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

// unexplained is the figure for kube.Tally's Unexplained. It never leaves this file.
const unexplained = "unexplained_kills"

// counters counts since the namespace was made.
func (ws workloads) counters(status rig.Status) field.Set {
	fields := field.Set{}
	for _, w := range ws.all {
		tally := ws.ns.kube.Tally(w, status.OOMKills)
		add(fields, field.OfWorkload(w.Name, field.Restarts), tally.Restarts)
		add(fields, field.OfWorkload(w.Name, field.OOMEvents), tally.OOMKills)
		add(fields, field.OfWorkload(w.Name, unexplained), tally.Unexplained)
	}
	return fields
}

// doubt takes away a count of no OOM kills where a kill went unexplained.
func doubt(fields field.Set, count string, workloads ...scenarios.Workload) {
	kills, _ := fields[count].Number()
	for _, w := range workloads {
		if n, _ := fields[field.OfWorkload(w.Name, unexplained)].Number(); n > 0 && kills == 0 {
			delete(fields, count)
		}
	}
}

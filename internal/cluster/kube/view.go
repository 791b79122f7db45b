package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// A view is an in-memory cache of a namespace's pods, kept current by one watch.
type view struct {
	mu      sync.Mutex
	byName  map[string]Pod
	history History
	// listed is the resource version at which byName was last read whole.
	listed string
	live   bool
	// changed is closed and replaced at every change.
	changed chan struct{}
}

func newView(past History) (*view, error) {
	if past.Version > historyVersion {
		return nil, fmt.Errorf("the pods' history has version %d, and this program reads up to %d; use the shakedown that started the run", past.Version, historyVersion)
	}
	return &view{history: past.clone(), changed: make(chan struct{})}, nil
}

// update makes a change under the lock, and wakes all waiters.
func (v *view) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	close(v.changed)
	v.changed = make(chan struct{})
}

// WaitFor returns once the condition holds. It is evaluated at every change, but not while the watch is broken.
func (v *view) WaitFor(ctx context.Context, condition func() bool) error {
	for {
		v.mu.Lock()
		changed, live := v.changed, v.live
		v.mu.Unlock()
		if live && condition() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Changed returns a channel that is closed at the next change to a pod.
func (v *view) Changed() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.changed
}

// Live is false while the watch is broken, when all other answers may be stale.
func (v *view) Live() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.live
}

// all lists the pods, oldest first.
func (v *view) all() []Pod {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.SortedFunc(maps.Values(v.byName), oldestFirst)
}

func oldestFirst(a, b Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

func podsOf(pods []Pod, workload string) []Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return p.Workload() != workload })
}

func countReady(pods []Pod) int {
	count := 0
	for _, pod := range pods {
		if pod.Ready() {
			count++
		}
	}
	return count
}

// Pods lists a workload's pods, oldest first, with those that are terminating.
func (v *view) Pods(workload scenarios.Workload) []Pod { return podsOf(v.all(), workload.String()) }

// Ready counts a workload's ready pods.
func (v *view) Ready(workload scenarios.Workload) int { return countReady(v.Pods(workload)) }

// Pod finds a pod by name.
func (v *view) Pod(name string) (Pod, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	pod, found := v.byName[name]
	return pod, found
}

// Tally counts a workload's restarts and OOM kills since the namespace was first opened, with the rig's counts of the latter.
func (v *view) Tally(workload scenarios.Workload, kills map[string]rig.OOMKills) Tally {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.history.tally(workload.String(), kills)
}

// Exit says how a container ended, if it has.
func (v *view) Exit(containerID string) (Exit, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, runs := range v.history.Containers {
		if exit, found := runs.Exits[containerID]; found {
			return exit, true
		}
	}
	return Exit{}, false
}

// History returns a copy to store, from which Open can resume after a crash.
func (v *view) History() History {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.history.clone()
}

// A Pod is a pod at one moment. It is shared, and must not be changed.
type Pod struct{ *corev1.Pod }

// Workload names the object that the pod was made from, as kind/name.
func (p Pod) Workload() string { return p.Annotations[label.Workload] }

// Terminating reports whether the pod has been deleted.
func (p Pod) Terminating() bool { return p.DeletionTimestamp != nil }

// Ready is false for a terminating pod, which Kubernetes calls ready until it stops.
func (p Pod) Ready() bool {
	return !p.Terminating() && p.condition(corev1.PodReady).Status == corev1.ConditionTrue
}

// Container returns a container's status. An empty name means the default container.
func (p Pod) Container(name string) (corev1.ContainerStatus, bool) {
	if name == "" {
		name = p.defaultContainer()
	}
	for _, status := range p.statuses() {
		if status.Name == name {
			return status, true
		}
	}
	return corev1.ContainerStatus{}, false
}

// ContainerWith returns the name of the container that runs under an ID, which may lack the runtime's prefix.
func (p Pod) ContainerWith(id string) (name string) {
	for _, status := range p.statuses() {
		if id != "" && bareID(status.ContainerID) == bareID(id) {
			return status.Name
		}
	}
	return ""
}

func bareID(id string) string { return id[strings.LastIndex(id, "/")+1:] }

func (p Pod) defaultContainer() string {
	return manifest.FindContainer(p.Annotations, &p.Spec, "").Name
}

func (p Pod) statuses() []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// started reports whether any of the pod's containers has been made, which happens only once its volumes are mounted.
func (p Pod) started() bool {
	return slices.ContainsFunc(p.statuses(), func(c corev1.ContainerStatus) bool { return c.ContainerID != "" })
}

func (p Pod) finished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p Pod) condition(kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range p.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

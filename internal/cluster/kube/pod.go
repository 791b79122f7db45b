package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/manifest"
)

// A Pod is a pod at one moment. It is shared, and must not be changed.
type Pod struct{ *corev1.Pod }

// Workload names the object that the pod was made from, as kind/name.
func (p Pod) Workload() string { return p.Annotations[manifest.WorkloadAnnotation] }

// Terminating reports whether the pod has been deleted.
func (p Pod) Terminating() bool { return p.DeletionTimestamp != nil }

// Ready is false for a terminating pod, which Kubernetes calls ready until it stops.
func (p Pod) Ready() bool {
	return !p.Terminating() && p.condition(corev1.PodReady).Status == corev1.ConditionTrue
}

// Container returns a container's status. An empty name means the first in the pod's spec.
func (p Pod) Container(name string) (corev1.ContainerStatus, bool) {
	if name == "" {
		name = p.Spec.Containers[0].Name
	}
	for _, status := range p.statuses() {
		if status.Name == name {
			return status, true
		}
	}
	return corev1.ContainerStatus{}, false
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

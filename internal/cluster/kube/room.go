package kube

import (
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/host/inotify"
	"github.com/shakedown/shakedown/internal/model/manifest"
)

// maxPods caps a replica count at more than any node can run.
const maxPods = 1000

// Copies is how many namespaces like this one the node has room for. Beyond that, pods would stay Pending, or their
// OOM kills would go unreported.
func (n *Namespace) Copies(ctx context.Context) (int, error) {
	pods, err := n.Core().Pods(n.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, fmt.Errorf("list the pods: %w", err)
	}
	return n.client.roomFor(ctx, pods.Items)
}

// Room estimates Copies before anything is deployed, from the workloads alone.
func (c *Client) Room(ctx context.Context, objects manifest.Objects) (int, error) {
	var pods []corev1.Pod
	for _, w := range objects.Workloads() {
		pods = append(pods, slices.Repeat([]corev1.Pod{{Spec: w.Template.Spec}}, min(max(0, w.Replicas), maxPods))...)
	}
	return c.roomFor(ctx, pods)
}

func (c *Client) roomFor(ctx context.Context, pods []corev1.Pod) (int, error) {
	nodes, err := c.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, fmt.Errorf("list the nodes: %w", err)
	}
	room := copies(nodes.Items, pods)
	if budget, applies := inotify.Read(); applies {
		room = min(room, watchable(budget, pods))
	}
	return room, nil
}

// watchable is how many copies of the pods containerd could watch for OOM kills. It is at least one, since a run
// cannot do with less.
func watchable(budget inotify.Budget, pods []corev1.Pod) int {
	tasks := 0
	for _, pod := range pods {
		// The sandbox is a task too, and an init container may be a sidecar.
		tasks += 1 + len(pod.Spec.Containers) + len(pod.Spec.InitContainers)
	}
	return max(1, budget.Free/max(1, tasks))
}

func copies(nodes []corev1.Node, pods []corev1.Pod) int {
	fit := int64(math.MaxInt32)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		var have, need int64
		for _, node := range nodes {
			have += node.Status.Allocatable.Name(name, "").MilliValue()
		}
		for _, pod := range pods {
			if name == corev1.ResourcePods {
				need += 1000
			}
			for _, container := range pod.Spec.Containers {
				need += container.Resources.Requests.Name(name, "").MilliValue()
			}
		}
		if need > 0 {
			fit = min(fit, have/need)
		}
	}
	return int(fit)
}

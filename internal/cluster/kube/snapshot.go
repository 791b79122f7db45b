package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pinnedKinds are those whose pods are meant to keep running.
var pinnedKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod"}

// A snapshot is a namespace's workloads and pods, read directly from the API server.
type snapshot struct {
	workloads map[string]workload
	// pods leaves out those that are terminating.
	pods []Pod
}

type workload struct {
	name, uid string
	replicas  int
	template  corev1.PodSpec
	pods      []Pod
	// finished marks a bare pod that has done its work.
	finished bool
}

// snapshot verifies the namespace, and reads its pods and all workloads of the kinds that appear in names.
func (n *Namespace) snapshot(ctx context.Context, names []string) (snapshot, error) {
	if err := n.Verify(ctx); err != nil {
		return snapshot{}, err
	}
	var (
		pods         *corev1.PodList
		deployments  = &appsv1.DeploymentList{}
		statefulSets = &appsv1.StatefulSetList{}
		daemonSets   = &appsv1.DaemonSetList{}
		replicaSets  = &appsv1.ReplicaSetList{}
		group        errgroup.Group
		apps, all    = n.client.apps, metav1.ListOptions{}
	)
	read := func(kind string, list func() error) {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, kind+"/") }) {
			group.Go(list)
		}
	}
	group.Go(func() (err error) { pods, err = n.pods().List(ctx, all); return err })
	read("deployment", func() (err error) { deployments, err = apps.Deployments(n.Name()).List(ctx, all); return err })
	read("statefulset", func() (err error) { statefulSets, err = apps.StatefulSets(n.Name()).List(ctx, all); return err })
	read("daemonset", func() (err error) { daemonSets, err = apps.DaemonSets(n.Name()).List(ctx, all); return err })
	read("replicaset", func() (err error) { replicaSets, err = apps.ReplicaSets(n.Name()).List(ctx, all); return err })
	if err := group.Wait(); err != nil {
		return snapshot{}, fmt.Errorf("read the workloads of %s: %w", n.Name(), err)
	}

	c := snapshot{workloads: map[string]workload{}}
	for i := range pods.Items {
		if pod := (Pod{&pods.Items[i]}); !pod.Terminating() {
			c.pods = append(c.pods, pod)
		}
	}
	slices.SortFunc(c.pods, oldestFirst)
	for _, pod := range c.pods {
		if name := "pod/" + pod.Name; pod.Workload() == name {
			c.workloads[name] = workload{
				name: name, uid: string(pod.UID), replicas: 1, template: pod.Spec, pods: []Pod{pod},
				finished: pod.Status.Phase == corev1.PodSucceeded,
			}
		}
	}
	for _, w := range deployments.Items {
		c.add("deployment", w.ObjectMeta, *w.Spec.Replicas, w.Spec.Template)
	}
	for _, w := range statefulSets.Items {
		c.add("statefulset", w.ObjectMeta, *w.Spec.Replicas, w.Spec.Template)
	}
	for _, w := range daemonSets.Items {
		c.add("daemonset", w.ObjectMeta, w.Status.DesiredNumberScheduled, w.Spec.Template)
	}
	for _, w := range replicaSets.Items {
		c.add("replicaset", w.ObjectMeta, *w.Spec.Replicas, w.Spec.Template)
	}
	return c, nil
}

func (c snapshot) add(kind string, meta metav1.ObjectMeta, replicas int32, template corev1.PodTemplateSpec) {
	if name := kind + "/" + meta.Name; meta.DeletionTimestamp == nil {
		c.workloads[name] = workload{name: name, uid: string(meta.UID), replicas: int(replicas), template: template.Spec, pods: podsOf(c.pods, name)}
	}
}

package fault

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/scenarios"
)

// A workload is what faults need of a Deployment, a StatefulSet or a DaemonSet.
type workload struct {
	metav1.Object
	template corev1.PodTemplateSpec
	claims   []corev1.PersistentVolumeClaim
	replicas int
	// ready is 0 until the controller has seen the latest change.
	ready int
	patch func(context.Context, patch) error
}

func readWorkload(ctx context.Context, env Env, target scenarios.Workload) (w workload, exists bool, err error) {
	apps, namespace := env.Namespace.Apps(), env.Namespace.Name()
	count := func(replicas, ready int32, observed int64) {
		if w.replicas = int(replicas); observed >= w.GetGeneration() {
			w.ready = int(ready)
		}
	}
	switch target.Kind {
	case "Deployment":
		var d *appsv1.Deployment
		client := apps.Deployments(namespace)
		if d, err = client.Get(ctx, target.Name, metav1.GetOptions{}); err == nil {
			w = workload{Object: d, template: d.Spec.Template, patch: patching(client, d.Name)}
			count(*d.Spec.Replicas, d.Status.ReadyReplicas, d.Status.ObservedGeneration)
		}
	case "StatefulSet":
		var s *appsv1.StatefulSet
		client := apps.StatefulSets(namespace)
		if s, err = client.Get(ctx, target.Name, metav1.GetOptions{}); err == nil {
			w = workload{Object: s, template: s.Spec.Template, claims: s.Spec.VolumeClaimTemplates, patch: patching(client, s.Name)}
			count(*s.Spec.Replicas, s.Status.ReadyReplicas, s.Status.ObservedGeneration)
		}
	case "DaemonSet":
		var d *appsv1.DaemonSet
		client := apps.DaemonSets(namespace)
		if d, err = client.Get(ctx, target.Name, metav1.GetOptions{}); err == nil {
			w = workload{Object: d, template: d.Spec.Template, patch: patching(client, d.Name)}
			count(d.Status.DesiredNumberScheduled, d.Status.NumberReady, d.Status.ObservedGeneration)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return w, false, fmt.Errorf("read %s: %w", target, err)
	}
	return w, w.Object != nil, nil
}

func patching[T any](client patcher[T], name string) func(context.Context, patch) error {
	return func(ctx context.Context, change patch) error { return send(ctx, client, name, change) }
}

// pinWorkload records the target in the plan.
func pinWorkload(ctx context.Context, env Env, p *Plan) (workload, error) {
	w, exists, err := readWorkload(ctx, env, p.Spec.Target)
	if err != nil {
		return w, err
	}
	if !exists {
		return w, notFound(p.Spec.Target, "there is no such workload")
	}
	p.WorkloadUID, p.Replicas = string(w.GetUID()), w.replicas
	return w, nil
}

// pinnedWorkload returns the very workload that the plan records.
func pinnedWorkload(ctx context.Context, env Env, p Plan) (workload, error) {
	w, exists, err := readWorkload(ctx, env, p.Spec.Target)
	if err == nil && (!exists || string(w.GetUID()) != p.WorkloadUID) {
		err = changed("%s was deleted or replaced", p.Spec.Target)
	}
	return w, err
}

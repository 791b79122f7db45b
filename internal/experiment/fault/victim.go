package fault

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
)

// A Victim is the one pod that a fault hits, and for some kinds one run of one of its containers.
type Victim struct {
	Pod         string     `json:"pod"`
	PodUID      string     `json:"pod_uid"`
	Container   string     `json:"container,omitempty"`
	ContainerID string     `json:"container_id,omitempty"`
	Process     rig.Target `json:"process,omitzero"`
	MemoryLimit int64      `json:"memory_limit,omitempty"`
}

func (v Victim) facts() field.Set {
	facts := field.Set{"pod": field.String(v.Pod), "pod_uid": field.String(v.PodUID)}
	if v.ContainerID != "" {
		facts["container_id"] = field.String(v.ContainerID)
	}
	return facts
}

func (e Env) pods() typedcorev1.PodInterface { return e.Namespace.Core().Pods(e.Namespace.Name()) }

// choose records the named running pod as the victim, or with no name the oldest.
func choose(env Env, p *Plan, name string) (kube.Pod, error) {
	for _, pod := range env.Namespace.Pods(p.Spec.Target) {
		if !pod.Terminating() && pod.Status.Phase == corev1.PodRunning && (name == "" || pod.Name == name) {
			p.Victim = Victim{Pod: pod.Name, PodUID: string(pod.UID)}
			return pod, nil
		}
	}
	if name != "" {
		// The name may come from the application, so it stays out of the finding.
		return kube.Pod{}, notFound(p.Spec.Target, "the pod that was named is not one of its running pods")
	}
	return kube.Pod{}, notFound(p.Spec.Target, "it has no running pod")
}

// containerOf finds the fault's container, which is the first unless it is named.
func containerOf(spec *corev1.PodSpec, p Plan) (*corev1.Container, error) {
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool {
		return p.Spec.Container == "" || c.Name == p.Spec.Container
	})
	if i < 0 {
		return nil, notFound(p.Spec.Target, "it has no container %s", p.Spec.Container)
	}
	return &spec.Containers[i], nil
}

// read asks the API server, since the watch may be behind. A new pod with the victim's name does not count.
func (v Victim) read(ctx context.Context, env Env) (pod kube.Pod, exists bool, err error) {
	pod.Pod, err = env.pods().Get(ctx, v.Pod, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return pod, false, nil
	} else if err != nil {
		return pod, false, fmt.Errorf("read pod %s: %w", v.Pod, err)
	}
	return pod, string(pod.UID) == v.PodUID, nil
}

// present returns the victim's pod, which must not be on its way out.
func (v Victim) present(ctx context.Context, env Env) (kube.Pod, error) {
	pod, exists, err := v.read(ctx, env)
	if err == nil && (!exists || pod.Terminating()) {
		err = changed("pod %s was deleted or replaced", v.Pod)
	}
	return pod, err
}

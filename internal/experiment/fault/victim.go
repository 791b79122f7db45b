package fault

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A Victim is the one pod that a fault hits, and for some kinds one run of one of its containers.
type Victim struct {
	Pod         string `json:"pod"`
	PodUID      string `json:"pod_uid"`
	Container   string `json:"container,omitempty"`
	ContainerID string `json:"container_id,omitempty"`
	MemoryLimit int64  `json:"memory_limit,omitempty"`
}

// A Choice is what is known of where the work is. Its zero value leaves the victim to the defaults.
type Choice struct {
	// Pod is a pod of the target. The default is the oldest.
	Pod string
	// Container is the name of the one that owns the held connection. A container that the scenario names comes first.
	Container string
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

// containerOf finds the named container, or with no name the default one.
func containerOf(meta metav1.ObjectMeta, spec *corev1.PodSpec, p Plan, name string) (*corev1.Container, error) {
	if c := manifest.FindContainer(meta.Annotations, spec, name); c != nil {
		return c, nil
	}
	return nil, notFound(p.Spec.Target, "it has no container %s", name)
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

// Involvement is what a pod was seen to do since the operation started. A higher value is stronger evidence that the pod
// holds some of the work.
type Involvement int

const (
	// Silent means that it had no exchange with anyone, beyond handshakes and pings.
	Silent Involvement = iota
	// Probed means that only probes reached it, and they may have done no more than observe.
	Probed
	// Reached means that only probes reached it, in a scenario where they bring work to several replicas.
	Reached
	// Talked means that it had an exchange with another pod or an outside host, or that an action ran a
	// command in it.
	Talked
	// CalledWitness means that a witness has had a call from it.
	CalledWitness
)

// A Replica is one running pod of a fault's target.
type Replica struct {
	Name        string
	Involvement Involvement
	// Partners counts the pods, witnesses and outside hosts that it has talked to. Where all replicas poll one
	// queue, the one with a job has more. It is 0 where replicas talk to each other, since they share the work.
	Partners int
}

// PickVictim returns the named replica, or else the oldest of those that did the most. They come oldest first.
// It also finds fault_missed_operation if that replica is known to hold none of the work, or would be a guess.
// Talking is enough to count, since a standby or a member of a quorum holds work and calls no witness.
func PickVictim(target scenarios.Workload, replicas []Replica, named string) (string, error) {
	busiest := slices.MaxFunc(replicas, func(a, b Replica) int {
		return cmp.Or(cmp.Compare(a.Involvement, b.Involvement), cmp.Compare(a.Partners, b.Partners))
	})
	victim := busiest
	probed := 0
	for _, r := range replicas {
		if r.Name == named {
			victim = r
		}
		if r.Involvement == Probed {
			probed++
		}
	}
	switch {
	case busiest.Involvement == Silent:
		return victim.Name, verdict.Found(verdict.FaultMissedOperation,
			"none of the %d pods of %s has had any traffic since the operation started; wait for the work to reach one before the inject", len(replicas), target)
	case victim.Involvement == Silent, victim.Involvement <= Reached && busiest.Involvement == CalledWitness:
		return victim.Name, verdict.Found(verdict.FaultMissedOperation,
			"pod %s has taken no part in the operation, and pod %s has; name the holder in `pod`, or leave `pod` out", victim.Name, busiest.Name)
	case named == "" && busiest.Involvement == Probed && probed > 1:
		return victim.Name, verdict.Found(verdict.FaultMissedOperation,
			"probes reached %d pods of %s, and nothing shows which of them has the work; name it in `pod`, or add a gate", probed, target)
	}
	return victim.Name, nil
}

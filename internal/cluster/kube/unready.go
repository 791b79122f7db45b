package kube

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// An unreadyObject is a workload or bare pod that a deployment is still waiting for.
type unreadyObject struct {
	name, file string
	progress
	members []Pod
}

func barePod(name, file string, pods []Pod) unreadyObject {
	o := unreadyObject{name: name, file: file, members: podsOf(pods, name)}
	for _, pod := range o.members {
		// A pod that runs to completion is done only when it has succeeded, like a Job.
		o.done = pod.Status.Phase == corev1.PodSucceeded || pod.Ready() && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
		o.failed = pod.Status.Phase == corev1.PodFailed
	}
	return o
}

// crashLoopTimeout is how long containers may keep crashing after everything else has started. Many programs
// simply exit until their database is up.
const crashLoopTimeout = 20 * time.Second

// shouldGiveUp reports whether waiting longer cannot help.
func (r *rollout) shouldGiveUp(unready []unreadyObject, now time.Time) bool {
	if slices.ContainsFunc(unready, unreadyObject.cannotStart) {
		return true
	}
	if r.lastStarting.IsZero() || slices.ContainsFunc(unready, func(o unreadyObject) bool { return !o.anyContainer(hasRestarted) }) {
		r.lastStarting = now
	}
	return now.Sub(r.lastStarting) >= crashLoopTimeout && !slices.ContainsFunc(unready, func(o unreadyObject) bool {
		return !o.anyContainer(func(c corev1.ContainerStatus) bool { return c.RestartCount >= 3 && !c.Ready && c.State.Running == nil })
	})
}

func hasRestarted(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }

func (o unreadyObject) cannotStart() bool {
	return o.failed || o.anyContainer(func(c corev1.ContainerStatus) bool {
		if last := c.LastTerminationState.Terminated; last != nil && last.Reason == startError && c.RestartCount > 0 && c.State.Running == nil {
			return true
		}
		waiting := c.State.Waiting
		if waiting == nil {
			return false
		}
		// The kubelet also gives this reason when its cache is merely behind.
		badConfig := waiting.Reason == "CreateContainerConfigError" && !strings.Contains(waiting.Message, "failed to sync")
		return badConfig || waiting.Reason == imageMissing || starved(c)
	})
}

func (o unreadyObject) anyContainer(matches func(corev1.ContainerStatus) bool) bool {
	return slices.ContainsFunc(o.members, func(pod Pod) bool { return slices.ContainsFunc(pod.statuses(), matches) })
}

const imageMissing = "ErrImageNeverPull"

// missingSource is how the kubelet says that a volume's ConfigMap or Secret, or a key of it, does not exist.
var missingSource = regexp.MustCompile(`(configmap|secret) "[^"]*" not found|references non-existent (config|secret) key`)

// clusterCA is a ConfigMap that every pod mounts, and that the cluster itself must make.
const clusterCA = `"kube-root-ca.crt"`

// lacksVolume reports whether one of the object's pods waits for a volume that the cluster cannot
// provision or mount. A claim, ConfigMap or Secret that the manifests lack is not the cluster's fault.
func (o unreadyObject) lacksVolume(events []corev1.Event, claims []corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(o.members, func(pod Pod) bool {
		return !pod.started() && (unprovisioned(pod, claims) || unmounted(pod, events))
	})
}

// unprovisioned leaves out a claim that is pending only because its pod fits no node.
func unprovisioned(pod Pod, claims []corev1.PersistentVolumeClaim) bool {
	return strings.Contains(pod.condition(corev1.PodScheduled).Message, "unbound immediate PersistentVolumeClaims") ||
		slices.ContainsFunc(unboundClaims(pod, claims), func(claim corev1.PersistentVolumeClaim) bool {
			return claim.Annotations["volume.kubernetes.io/selected-node"] != ""
		})
}

func unboundClaims(pod Pod, claims []corev1.PersistentVolumeClaim) []corev1.PersistentVolumeClaim {
	return slices.DeleteFunc(slices.Clone(claims), func(claim corev1.PersistentVolumeClaim) bool {
		return claim.Status.Phase == corev1.ClaimBound || !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name ||
				v.Ephemeral != nil && pod.Name+"-"+v.Name == claim.Name
		})
	})
}

func unmounted(pod Pod, events []corev1.Event) (failed bool) {
	for _, event := range events {
		if subject(event) != "pod/"+pod.Name || !slices.Contains([]string{"FailedMount", "FailedAttachVolume", "FailedMapVolume"}, event.Reason) {
			continue
		}
		if missingSource.MatchString(event.Message) && !strings.Contains(event.Message, clusterCA) {
			return false
		}
		failed = true
	}
	return failed
}

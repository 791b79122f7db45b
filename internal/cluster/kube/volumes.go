package kube

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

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

// started reports whether any of the pod's containers has been made, which happens only once its volumes are mounted.
func (p Pod) started() bool {
	return slices.ContainsFunc(p.statuses(), func(c corev1.ContainerStatus) bool { return c.ContainerID != "" })
}

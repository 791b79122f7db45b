package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestWhoIsBlamedForAVolume(t *testing.T) {
	const timedOut = "Unable to attach or mount volumes: unmounted volumes=[data]: timed out waiting for the condition"
	pending := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
	chosen := *pending.DeepCopy()
	chosen.Annotations = map[string]string{"volume.kubernetes.io/selected-node": "node"}
	for _, tt := range []struct {
		name, unscheduled, containerID string
		mountErrors                    []string
		claim                          corev1.PersistentVolumeClaim
		want                           verdict.Code
	}{
		{name: "a mount that fails", mountErrors: []string{"mount failed: exit status 32", timedOut}, want: verdict.ClusterUnhealthy},
		{name: "the cluster's own ConfigMap", mountErrors: []string{`configmap "kube-root-ca.crt" not found`}, want: verdict.ClusterUnhealthy},
		{name: "a class that nobody provisions", unscheduled: "pod has unbound immediate PersistentVolumeClaims", claim: pending, want: verdict.ClusterUnhealthy},
		{name: "a provisioner that fails", unscheduled: "binding volumes: context deadline exceeded", claim: chosen, want: verdict.ClusterUnhealthy},
		{name: "a missing ConfigMap", mountErrors: []string{timedOut, `configmap "rules" not found`}, want: verdict.DeployFailed},
		{name: "a missing key", mountErrors: []string{"references non-existent secret key: tls.crt"}, want: verdict.DeployFailed},
		{name: "a missing claim", unscheduled: `persistentvolumeclaim "data" not found`, want: verdict.DeployFailed},
		{name: "a pod that fits no node", unscheduled: "didn't match Pod's node affinity/selector", claim: pending, want: verdict.DeployFailed},
		{name: "a crash after a slow mount", mountErrors: []string{"failed to sync configmap cache"}, containerID: "c1", want: verdict.DeployFailed},
	} {
		pod := podAt("a", 1, corev1.ContainerStatus{ContainerID: tt.containerID})
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		if pod.Status.Conditions = nil; tt.unscheduled != "" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: tt.unscheduled}}
		}
		var events []corev1.Event
		for _, message := range tt.mountErrors {
			events = append(events, corev1.Event{Reason: "FailedMount", Message: message, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: pod.Name}})
		}
		// The second object only waits for the first, and so shares its code.
		client := podAt("b", 1, corev1.ContainerStatus{ContainerID: "c2"})
		client.Name, client.Status.Conditions = "client", nil
		unreadyObjects := []unreadyObject{{name: worker.String(), members: []Pod{{pod}}}, {name: "pod/client", members: []Pod{{client}}}}
		equal(t, tt.name, []verdict.Code{tt.want}, blame(unreadyObjects, events, []corev1.PersistentVolumeClaim{tt.claim}, "not ready").Codes())
	}
}

package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/shakedown/shakedown/internal/model/manifest"
)

// awaitsAutoscaler reports whether an autoscaler is about to change a workload's number of replicas, which it does
// without any metrics when the number is outside its range. It leaves a workload with none alone.
func awaitsAutoscaler(workload manifest.Object, replicas int, objects []manifest.Object) bool {
	for _, o := range objects {
		target, _, _ := unstructured.NestedStringMap(o.Object, "spec", "scaleTargetRef")
		if o.GetKind() == "HorizontalPodAutoscaler" && target["kind"] == workload.GetKind() && target["name"] == workload.GetName() && replicas > 0 &&
			(replicas < status.GetIntField(o.Object, ".spec.minReplicas", 1) || replicas > status.GetIntField(o.Object, ".spec.maxReplicas", replicas)) {
			return true
		}
	}
	return false
}

package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/manifest"
)

// addObject adds the settings that decide how severe a fault is. The application may change the rest of a manifest.
func (c Contract) addObject(o manifest.Object) {
	set := func(value string, at ...string) {
		c.Terms[key(slices.Concat([]string{ofManifest, o.String()}, at)...)] = value
	}
	switch o.GetKind() {
	case "LimitRange", "HorizontalPodAutoscaler": // they set resources and replicas from outside a workload
		set(asJSON(o.Object["spec"]), "spec")
	case "Deployment", "StatefulSet", "ReplicaSet":
		replicas, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "replicas")
		set(asJSON(cmp.Or(replicas, 1)), "replicas")
	}
	template, err := o.Template()
	if err != nil {
		return // it makes no pods, or it is refused before a contract is made
	}
	pod := template.Spec
	set(fmt.Sprint(*cmp.Or(pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))), "terminationGracePeriodSeconds")
	if pod.Resources != nil {
		addResources(*pod.Resources, func(value string, at ...string) { set(value, append([]string{"pod"}, at...)...) })
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		within := func(value string, at ...string) { set(value, append([]string{container.Name}, at...)...) }
		addResources(container.Resources, within)
		addProbe("livenessProbe", container.LivenessProbe, within)
		addProbe("readinessProbe", container.ReadinessProbe, within)
		addProbe("startupProbe", container.StartupProbe, within)
	}
}

func addResources(resources corev1.ResourceRequirements, set func(string, ...string)) {
	for bound, list := range map[string]corev1.ResourceList{"limits": resources.Limits, "requests": resources.Requests} {
		for name, amount := range list {
			// 128Mi and 134217728 are one amount.
			spelt := resource.NewQuantity(amount.Value(), resource.BinarySI)
			if name == corev1.ResourceCPU {
				spelt = resource.NewMilliQuantity(amount.MilliValue(), resource.DecimalSI)
			}
			set(spelt.String(), bound, string(name))
		}
	}
}

func addProbe(name string, probe *corev1.Probe, set func(string, ...string)) {
	if probe == nil {
		return
	}
	if get := probe.HTTPGet; get != nil {
		get.Scheme, get.Path = cmp.Or(get.Scheme, corev1.URISchemeHTTP), cmp.Or(get.Path, "/")
	}
	set(asJSON(probe.ProbeHandler), name, "handler")
	for setting, value := range map[string]int32{
		"initialDelaySeconds": probe.InitialDelaySeconds,
		"timeoutSeconds":      cmp.Or(probe.TimeoutSeconds, 1),
		"periodSeconds":       cmp.Or(probe.PeriodSeconds, 10),
		"successThreshold":    cmp.Or(probe.SuccessThreshold, 1),
		"failureThreshold":    cmp.Or(probe.FailureThreshold, 3),
	} {
		set(strconv.Itoa(int(value)), name, setting)
	}
	if grace := probe.TerminationGracePeriodSeconds; grace != nil {
		set(fmt.Sprint(*grace), name, "terminationGracePeriodSeconds")
	}
}

// asJSON sorts keys, so the order of a library's struct fields does not reach the digest.
func asJSON(x any) string {
	value, err := field.Of(x)
	if err != nil {
		return fmt.Sprint(x)
	}
	return value.String()
}

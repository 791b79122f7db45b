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
	"github.com/shakedown/shakedown/scenarios"
)

// addObject adds the settings that decide what a fault hits, and how hard. The application may change the rest of a manifest.
func (c Contract) addObject(o manifest.Object, built map[string]scenarios.Image) {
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
		for name, value := range whatRuns(container, built) {
			within(value, name)
			c.sinceVersion2[key(ofManifest, o.String(), container.Name, name)] = true
		}
		addResources(container.Resources, within)
		addProbe("livenessProbe", container.LivenessProbe, within)
		addProbe("readinessProbe", container.ReadinessProbe, within)
		addProbe("startupProbe", container.StartupProbe, within)
	}
}

// whatRuns keeps the work from being moved to a sidecar, or behind a wrapper, without a review.
func whatRuns(container corev1.Container, built map[string]scenarios.Image) map[string]string {
	terms := map[string]string{"image": container.Image}
	for name := range built {
		ours, _ := manifest.Repository(name)
		if used, _ := manifest.Repository(container.Image); used == ours {
			terms["image"] = name // the project file says how it is made, whatever its tag here
		}
	}
	for name, words := range map[string][]string{"command": container.Command, "args": container.Args} {
		if len(words) > 0 {
			terms[name] = asJSON(words)
		}
	}
	if container.Lifecycle != nil {
		terms["lifecycle"] = asJSON(container.Lifecycle)
	}
	return terms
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

// Package manifest checks an application's Kubernetes objects, and instruments them for an experiment.
package manifest

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Object is one rendered Kubernetes object.
type Object struct {
	*unstructured.Unstructured
	// File is where it was written, relative to the project's root. It is empty for the harness's own.
	File string
	// Wave orders Helm hooks around the other objects, which are wave 0. Each wave is ready before the next is applied.
	Wave int
}

// String names the object as kind/name.
func (o Object) String() string { return strings.ToLower(o.GetKind()) + "/" + o.GetName() }

// Resource is where the API serves the object. It has no name for a kind that Check refuses.
func (o Object) Resource() schema.GroupVersionResource {
	return o.GroupVersionKind().GroupVersion().WithResource(o.kind().resource)
}

// MakesPods reports whether the object is a pod or has a template for them.
func (o Object) MakesPods() bool { return o.kind().template != nil }

// Template returns a copy of the object's pod template. A pod is its own template.
func (o Object) Template() (corev1.PodTemplateSpec, error) {
	var template corev1.PodTemplateSpec
	holder, err := o.templateHolder()
	if err != nil {
		return template, err
	}
	parts := map[string]any{"metadata": holder["metadata"], "spec": holder["spec"]}
	// A field that decoding dropped would never reach the API server's own validation.
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(parts, &template, true); err != nil {
		return template, fmt.Errorf("its pod template is not valid: %w", err)
	}
	return template, nil
}

func (o Object) setTemplate(template corev1.PodTemplateSpec) error {
	holder, err := o.templateHolder()
	if err != nil {
		return err
	}
	parts, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
	holder["metadata"], holder["spec"] = parts["metadata"], parts["spec"]
	return err
}

func (o Object) templateHolder() (map[string]any, error) {
	path := o.kind().template
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	holder, ok := value.(map[string]any)
	if !ok || path == nil {
		return nil, fmt.Errorf("it has no pod template at %s", strings.Join(path, "."))
	}
	return holder, nil
}

func (o Object) kind() kind { return kinds[o.GroupVersionKind().GroupKind()] }

func (o Object) is(kind string) bool { return o.GetKind() == kind && o.kind().resource != "" }

func decode[T any](o Object) (T, error) {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, &typed, true); err != nil {
		return typed, fmt.Errorf("it is not a valid %s: %w", o.GetKind(), err)
	}
	return typed, nil
}

// edit replaces the object's content with a changed, typed copy.
func edit[T any](o Object, change func(*T)) error {
	typed, err := decode[T](o)
	if err != nil {
		return err
	}
	change(&typed)
	o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
	return err
}

// containers lists a pod's init containers and containers, for changing in place.
func containers(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// decodeAll decodes the objects of one kind, and skips those that are not valid.
func decodeAll[T any](objects []Object, kind string) []T {
	var all []T
	for _, o := range objects {
		if !o.is(kind) {
			continue
		}
		if typed, err := decode[T](o); err == nil {
			all = append(all, typed)
		}
	}
	return all
}

type kind struct {
	resource string
	// template is the path of the pod template, and nil for a kind that makes no pods.
	template []string
}

const rbacGroup = "rbac.authorization.k8s.io"

var specTemplate = []string{"spec", "template"}

// kinds holds all that an application may deploy. Each is namespaced in every cluster.
var kinds = map[schema.GroupKind]kind{
	{Kind: "ConfigMap"}:                                     {resource: "configmaps"},
	{Kind: "LimitRange"}:                                    {resource: "limitranges"},
	{Kind: "PersistentVolumeClaim"}:                         {resource: "persistentvolumeclaims"},
	{Kind: "Pod"}:                                           {resource: "pods", template: []string{}},
	{Kind: "ResourceQuota"}:                                 {resource: "resourcequotas"},
	{Kind: "Secret"}:                                        {resource: "secrets"},
	{Kind: "Service"}:                                       {resource: "services"},
	{Kind: "ServiceAccount"}:                                {resource: "serviceaccounts"},
	{Group: "apps", Kind: "DaemonSet"}:                      {resource: "daemonsets", template: specTemplate},
	{Group: "apps", Kind: "Deployment"}:                     {resource: "deployments", template: specTemplate},
	{Group: "apps", Kind: "ReplicaSet"}:                     {resource: "replicasets", template: specTemplate},
	{Group: "apps", Kind: "StatefulSet"}:                    {resource: "statefulsets", template: specTemplate},
	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}: {resource: "horizontalpodautoscalers"},
	{Group: "batch", Kind: "CronJob"}:                       {resource: "cronjobs", template: []string{"spec", "jobTemplate", "spec", "template"}},
	{Group: "batch", Kind: "Job"}:                           {resource: "jobs", template: specTemplate},
	{Group: "coordination.k8s.io", Kind: "Lease"}:           {resource: "leases"},
	{Group: "networking.k8s.io", Kind: "Ingress"}:           {resource: "ingresses"},
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}:     {resource: "networkpolicies"},
	{Group: "policy", Kind: "PodDisruptionBudget"}:          {resource: "poddisruptionbudgets"},
	{Group: rbacGroup, Kind: "Role"}:                        {resource: "roles"},
	{Group: rbacGroup, Kind: "RoleBinding"}:                 {resource: "rolebindings"},
}

// Resources lists where the API serves every kind that an application may deploy, in no order.
func Resources() []schema.GroupVersionResource {
	var resources []schema.GroupVersionResource
	for name, kind := range kinds {
		resources = append(resources, schema.GroupVersionResource{Group: name.Group, Version: "v1", Resource: kind.resource})
	}
	return resources
}

func whyNotKind(name string) string {
	switch name {
	case "Endpoints", "EndpointSlice":
		return "written endpoints can lead out of the namespace; give the Service a selector, or use a witness"
	case "APIService", "CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass",
		"MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass", "RuntimeClass",
		"StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration":
		return "it is cluster-scoped, and experiments share a cluster"
	}
	return "its apiVersion and kind are not among those known to stay inside a namespace"
}

package manifest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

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

// Misspelt returns the flaw of an object that was surely meant to be of a kind that may be deployed.
func (o Object) Misspelt() (Flaw, bool) {
	var names []string
	for known := range kinds {
		if known.Kind == o.GetKind() && o.kind().resource == "" && !strings.Contains(o.GroupVersionKind().Group, ".") {
			return Flaw{"apiVersion", fmt.Sprintf("Kubernetes does not serve it as %s; write %s", o.GetAPIVersion(), known.WithVersion("v1").GroupVersion())}, true
		} else if known.Group == o.GroupVersionKind().Group {
			names = append(names, known.Kind)
		}
	}
	if hint := strictyaml.Suggest(o.GetKind(), names); o.kind().resource == "" && strings.HasPrefix(hint, "did you mean") && whyNotKind(o.GetKind()) == unknownKind {
		return Flaw{"kind", fmt.Sprintf("there is no kind %q; %s", o.GetKind(), hint)}, true
	}
	return Flaw{}, false
}

const unknownKind = "its apiVersion and kind are not among those known to stay inside a namespace; list it under deploy.exclude"

func whyNotKind(name string) string {
	switch name {
	case "Endpoints", "EndpointSlice":
		return "written endpoints can lead out of the namespace; give the Service a selector, or use a witness"
	case "APIService", "CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass",
		"MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass", "RuntimeClass",
		"StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration":
		return "it is cluster-scoped, and experiments share a cluster; list it under deploy.exclude"
	}
	return unknownKind
}

package manifest

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/scenarios"
)

// Fold moves the objects of deploy.fold into the application's namespace. Each pod keeps the namespace that it was
// written in as a label, so that selectors and NetworkPolicies mean what they meant. Objects that are the same in
// several namespaces become one. One that does not decode is left for Check.
func Fold(objects Objects, deploy scenarios.Deploy) (folded Objects) {
	if len(deploy.Fold) == 0 {
		return objects
	}
	f := folder{all: append([]string{deploy.Namespace}, deploy.Fold...)}
	for _, from := range deploy.Fold {
		f.renamers = append(f.renamers, newRenamer(objects, Instrumentation{Project: scenarios.Project{Deploy: scenarios.Deploy{Namespace: from}}, Namespace: deploy.Namespace}))
	}
	for _, o := range objects {
		if home := cmp.Or(o.GetNamespace(), deploy.Namespace); slices.Contains(f.all, home) {
			o.Unstructured = o.DeepCopy()
			o.SetNamespace("")
			_ = f.object(o, home)
		}
		if !slices.ContainsFunc(folded, func(other Object) bool { return reflect.DeepEqual(other.Object, o.Object) }) {
			folded = append(folded, o)
		}
	}
	return folded
}

type folder struct {
	all      []string
	renamers []renamer
}

func (f folder) object(o Object, home string) error {
	own := labels.Set{corev1.LabelMetadataName: home}
	switch {
	case o.is("Service"):
		return edit(o, func(service *corev1.Service) {
			if len(service.Spec.Selector) > 0 {
				service.Spec.Selector = labels.Merge(service.Spec.Selector, own)
			}
		})
	case o.is("RoleBinding"):
		return edit(o, func(binding *rbacv1.RoleBinding) {
			for i, subject := range binding.Subjects {
				if slices.Contains(f.all, subject.Namespace) {
					binding.Subjects[i].Namespace = f.all[0]
				}
			}
		})
	case o.is("NetworkPolicy"):
		return edit(o, func(policy *networkingv1.NetworkPolicy) { f.policy(&policy.Spec, home) })
	case o.is("ConfigMap"), o.is("Secret"):
		for _, r := range f.renamers {
			r.data(o)
		}
	case o.MakesPods():
		template, err := o.Template()
		if err != nil {
			return err
		}
		template.Labels = labels.Merge(template.Labels, own)
		for _, c := range containers(&template.Spec) {
			for _, r := range f.renamers {
				r.container(c)
			}
		}
		return o.setTemplate(template)
	}
	return nil
}

func (f folder) policy(spec *networkingv1.NetworkPolicySpec, home string) {
	spec.PodSelector = *within(&spec.PodSelector, home)
	for _, rule := range spec.Ingress {
		f.peers(rule.From, home)
	}
	for _, rule := range spec.Egress {
		f.peers(rule.To, home)
	}
}

func (f folder) peers(peers []networkingv1.NetworkPolicyPeer, home string) {
	for i, peer := range peers {
		chosen := slices.DeleteFunc(slices.Clone(f.all), func(namespace string) bool {
			return !(&policyReader{namespace: namespace}).reachesInside(peer)
		})
		switch {
		case peer.IPBlock != nil || len(chosen) == 0:
		case peer.NamespaceSelector == nil:
			peers[i].PodSelector = within(peer.PodSelector, home)
		default:
			peers[i].NamespaceSelector, peers[i].PodSelector = &metav1.LabelSelector{}, within(peer.PodSelector, chosen...)
		}
	}
}

// within narrows a selector of pods to those that were written in some namespaces.
func within(pods *metav1.LabelSelector, namespaces ...string) *metav1.LabelSelector {
	pods = cmp.Or(pods, &metav1.LabelSelector{})
	pods.MatchExpressions = append(pods.MatchExpressions, metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces})
	return pods
}

package manifest

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Network policies are additive. So one policy denies nearly everything, two more allow traffic inside the namespace for
// pods that the application's own policies do not select, and those policies are narrowed to the namespace.

type peer = networkingv1.NetworkPolicyPeer

// governedLabel marks the pods that one of the application's policies selects, in each direction.
var governedLabel = map[networkingv1.PolicyType]string{
	networkingv1.PolicyTypeIngress: labelPrefix + "own-ingress",
	networkingv1.PolicyTypeEgress:  labelPrefix + "own-egress",
}

func wholeNamespace() []peer { return []peer{{PodSelector: &metav1.LabelSelector{}}} }

func isolationPolicies(objects Objects, inst Instrumentation) []runtime.Object {
	rig := []peer{{PodSelector: &metav1.LabelSelector{MatchLabels: rigLabels()}}}
	egress := []networkingv1.NetworkPolicyEgressRule{{To: rig}, {
		To: []peer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: metav1.NamespaceSystem}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": "kube-dns"}},
		}},
		Ports: []networkingv1.NetworkPolicyPort{policyPort(corev1.ProtocolUDP, 53), policyPort(corev1.ProtocolTCP, 53)},
	}}
	outside := inst.Egress
	if slices.ContainsFunc(objects, func(o Object) bool { return o.is("RoleBinding") }) {
		outside = slices.Concat(outside, inst.APIServer)
	}
	for _, endpoint := range outside {
		// One rule for each address, since a rule with no address at all would allow every one.
		for _, ip := range endpoint.IPs {
			egress = append(egress, networkingv1.NetworkPolicyEgressRule{
				To:    []peer{{IPBlock: &networkingv1.IPBlock{CIDR: netip.PrefixFrom(ip, ip.BitLen()).String()}}},
				Ports: []networkingv1.NetworkPolicyPort{policyPort(corev1.ProtocolTCP, endpoint.Address.Port)},
			})
		}
	}
	in, out := networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress
	return []runtime.Object{
		policy("fence", networkingv1.NetworkPolicySpec{
			PolicyTypes: []networkingv1.PolicyType{in, out},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: rig}},
			Egress:      egress,
		}),
		policy("ingress", networkingv1.NetworkPolicySpec{
			PodSelector: ungoverned(in), PolicyTypes: []networkingv1.PolicyType{in},
			Ingress: []networkingv1.NetworkPolicyIngressRule{{From: wholeNamespace()}},
		}),
		policy("egress", networkingv1.NetworkPolicySpec{
			PodSelector: ungoverned(out), PolicyTypes: []networkingv1.PolicyType{out},
			Egress: []networkingv1.NetworkPolicyEgressRule{{To: wholeNamespace()}},
		}),
	}
}

func policy(name string, spec networkingv1.NetworkPolicySpec) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: namePrefix + name},
		Spec:       spec,
	}
}

func policyPort(protocol corev1.Protocol, port int) networkingv1.NetworkPolicyPort {
	return networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(int32(port)))}
}

func ungoverned(direction networkingv1.PolicyType) metav1.LabelSelector {
	return metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: governedLabel[direction], Operator: metav1.LabelSelectorOpDoesNotExist},
	}}
}

// directions returns a policy's types, with the API server's default applied.
func directions(spec networkingv1.NetworkPolicySpec) []networkingv1.PolicyType {
	switch {
	case len(spec.PolicyTypes) > 0:
		return spec.PolicyTypes
	case len(spec.Egress) > 0:
		return []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}
	}
	return []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
}

func policyLabels(policies []networkingv1.NetworkPolicy, pod labels.Set) map[string]string {
	marks := map[string]string{}
	for _, policy := range policies {
		if !selects(&policy.Spec.PodSelector, pod) {
			continue
		}
		for _, direction := range directions(policy.Spec) {
			if label, known := governedLabel[direction]; known {
				marks[label] = "true"
			}
		}
	}
	return marks
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// narrow removes whatever a policy allows outside its own namespace, which the sources call by the given name.
func narrow(policy *networkingv1.NetworkPolicy, namespace string) {
	spec := &policy.Spec
	spec.PolicyTypes = directions(*spec)
	for i := range spec.Ingress {
		spec.Ingress[i].From = inside(spec.Ingress[i].From, namespace)
	}
	for i := range spec.Egress {
		spec.Egress[i].To = inside(spec.Egress[i].To, namespace)
	}
	// A rule that is left with no peers would allow all of them.
	spec.Ingress = slices.DeleteFunc(spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool { return len(r.From) == 0 })
	spec.Egress = slices.DeleteFunc(spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return len(r.To) == 0 })
}

func inside(peers []peer, namespace string) []peer {
	if len(peers) == 0 {
		return wholeNamespace()
	}
	var kept []peer
	for _, p := range peers {
		switch {
		case p.IPBlock != nil:
			if p.IPBlock.CIDR == "0.0.0.0/0" && len(p.IPBlock.Except) == 0 {
				kept = append(kept, wholeNamespace()...)
			}
		case p.NamespaceSelector != nil && !selects(p.NamespaceSelector, labels.Set{corev1.LabelMetadataName: namespace}):
		case p.PodSelector == nil:
			kept = append(kept, wholeNamespace()...)
		default:
			kept = append(kept, peer{PodSelector: p.PodSelector})
		}
	}
	return kept
}

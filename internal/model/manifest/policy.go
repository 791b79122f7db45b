package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/internal/model/network"
)

// Fence says what the rig must let the application reach. The rig enforces the application's NetworkPolicies too,
// since the native cluster has no controller for them, and that of k3s admits a new pod only after some seconds.
func (p Instrumentation) Fence(objects Objects, apiServer []netip.AddrPort) (fence network.Fence, err error) {
	for _, endpoint := range p.Egress {
		fence.Egress = append(fence.Egress, network.Host{Name: endpoint.Address.Host, Addresses: endpoint.addresses()})
	}
	for _, o := range objects {
		for _, name := range o.Aliases {
			fence.Aliases = append(fence.Aliases, network.Alias{Name: name, Service: o.GetName()})
		}
		if o.is("RoleBinding") {
			fence.APIServer = apiServer
		} else if o.is("NetworkPolicy") {
			policies, err := readPolicy(o, p.Project.Deploy.Namespace)
			if err != nil {
				return fence, err
			}
			fence.Policies = append(fence.Policies, policies...)
		}
	}
	return fence, nil
}

// readPolicy returns a policy for each direction. The sources call their own namespace by the given name.
func readPolicy(o Object, namespace string) (policies []network.Policy, err error) {
	policy, err := decode[networkingv1.NetworkPolicy](o)
	if err != nil {
		return nil, err
	}
	r, spec := policyReader{namespace: cmp.Or(namespace, metav1.NamespaceDefault)}, policy.Spec
	for _, direction := range directions(spec) {
		p := network.Policy{Pods: network.Selector(r.selector(&spec.PodSelector).String())}
		switch direction {
		case networkingv1.PolicyTypeIngress:
			for _, rule := range spec.Ingress {
				p.Rules = append(p.Rules, r.rule(rule.From, rule.Ports))
			}
		case networkingv1.PolicyTypeEgress:
			p.Egress = true
			for _, rule := range spec.Egress {
				p.Rules = append(p.Rules, r.rule(rule.To, rule.Ports))
			}
		default:
			return nil, fmt.Errorf("%q is not a policy type; write Ingress or Egress", direction)
		}
		policies = append(policies, p)
	}
	return policies, r.err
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

// A policyReader collects the errors that the API server would have reported, had it been given the policy.
type policyReader struct {
	namespace string
	err       error
}

// selector chooses everything where there is none.
func (r *policyReader) selector(written *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(written, &metav1.LabelSelector{}))
	if err != nil {
		r.err = errors.Join(r.err, fmt.Errorf("a selector is not valid: %w", err))
		return labels.Everything()
	}
	return parsed
}

func (r *policyReader) rule(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) (rule network.Rule) {
	if len(peers) == 0 {
		rule.Peers, rule.Outside = []network.Selector{""}, true
	}
	for _, peer := range peers {
		rule.Outside = rule.Outside || peer.IPBlock != nil || peer.NamespaceSelector != nil
		if r.reachesInside(peer) {
			rule.Peers = append(rule.Peers, network.Selector(r.selector(peer.PodSelector).String()))
		}
	}
	for _, p := range ports {
		port := network.Port{Protocol: string(*cmp.Or(p.Protocol, new(corev1.ProtocolTCP))), Last: int(*cmp.Or(p.EndPort, new(int32)))}
		if p.Port != nil {
			port.Number, port.Name = int(p.Port.IntVal), p.Port.StrVal
		}
		if !slices.Contains([]string{network.TCP, network.UDP, network.SCTP}, port.Protocol) {
			r.err = errors.Join(r.err, fmt.Errorf("%q is not a protocol; write TCP, UDP or SCTP", port.Protocol))
		}
		rule.Ports = append(rule.Ports, port)
	}
	return rule
}

// reachesInside reports whether a peer includes pods of the policy's own namespace. Production's pod addresses
// are not known, so of all blocks only the whole does.
func (r *policyReader) reachesInside(peer networkingv1.NetworkPolicyPeer) bool {
	if peer.IPBlock != nil {
		return peer.IPBlock.CIDR == "0.0.0.0/0" && len(peer.IPBlock.Except) == 0
	}
	// By a common convention, a namespace also has its name in the label "name".
	return r.selector(peer.NamespaceSelector).Matches(labels.Set{corev1.LabelMetadataName: r.namespace, "name": r.namespace})
}

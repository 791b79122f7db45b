package manifest

import (
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/scenarios"
)

// An end is a pod, or with no namespace an outside address.
type end struct {
	namespace string
	labels    labels.Set
	ip        string
}

func (e end) among(peers []peer) bool {
	return len(peers) == 0 || slices.ContainsFunc(peers, func(p peer) bool {
		switch {
		case p.IPBlock != nil:
			return e.ip != "" && netip.MustParsePrefix(p.IPBlock.CIDR).Contains(netip.MustParseAddr(e.ip))
		case p.NamespaceSelector == nil && e.namespace != "run", e.namespace == "":
			return false
		case p.NamespaceSelector != nil && !selects(p.NamespaceSelector, labels.Set{corev1.LabelMetadataName: e.namespace}):
			return false
		}
		return p.PodSelector == nil || selects(p.PodSelector, e.labels)
	})
}

// allows evaluates the policies of the namespace "run" as the Kubernetes documentation describes.
func allows(policies []networkingv1.NetworkPolicy, from, to end, port int) bool {
	onPort := func(ports []networkingv1.NetworkPolicyPort) bool {
		return len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntValue() == port })
	}
	passes := func(pod end, direction networkingv1.PolicyType, permits func(networkingv1.NetworkPolicySpec) bool) bool {
		governed := false
		for _, p := range policies {
			if pod.namespace == "run" && selects(&p.Spec.PodSelector, pod.labels) && slices.Contains(directions(p.Spec), direction) {
				if governed = true; permits(p.Spec) {
					return true
				}
			}
		}
		return !governed
	}
	return passes(from, networkingv1.PolicyTypeEgress, func(s networkingv1.NetworkPolicySpec) bool {
		return slices.ContainsFunc(s.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return to.among(r.To) && onPort(r.Ports) })
	}) && passes(to, networkingv1.PolicyTypeIngress, func(s networkingv1.NetworkPolicySpec) bool {
		return slices.ContainsFunc(s.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool { return from.among(r.From) && onPort(r.Ports) })
	})
}

func TestPolicies(t *testing.T) {
	own := func(spec string) string {
		return object("networking.k8s.io/v1", "NetworkPolicy", "own", "spec: {"+spec+"}")
	}
	for _, tt := range []struct {
		name, document         string
		workerToAPI, apiServer bool
	}{
		{"none", service("a", ""), true, false},
		{"a role", binding("ClusterRole", "view", "kind: ServiceAccount, name: a"), true, true},
		{"deny all", own("podSelector: {}, policyTypes: [Ingress, Egress]"), false, false},
		{"allow all", own("podSelector: {}, ingress: [{}], egress: [{}]"), true, false},
		{"every address", own("podSelector: {}, policyTypes: [Egress], egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0}}]}]"), true, false},
		{"every namespace", own("podSelector: {}, ingress: [{from: [{namespaceSelector: {}}]}]"), true, false},
		{"its own namespace", own("podSelector: {}, ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: prod}}}]}]"), true, false},
		{"only another namespace", own("podSelector: {}, ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}}]}]"), false, false},
		{"the worker", own("podSelector: {matchLabels: {app: api}}, ingress: [{from: [{podSelector: {matchLabels: {app: worker}}}]}]"), true, false},
		{"someone else", own("podSelector: {matchLabels: {app: api}}, ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]"), false, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			inst := testInstrumentation()
			inst.Egress = []Endpoint{
				{Address: scenarios.Address{Host: "models.example.com", Port: 443}, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}},
				{Address: scenarios.Address{Host: "nowhere.example.com", Port: 443}},
			}
			inst.APIServer = []Endpoint{{Address: scenarios.Address{Port: 6443}, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.9")}}}
			written := parse(t, deployment("worker", plain), deployment("api", plain), tt.document)
			objects := must(Instrument(written, inst))(t)
			policies := decodeAll[networkingv1.NetworkPolicy](append(objects, must(Harness(written, inst))(t)...), "NetworkPolicy")
			pod := func(o Object) end { return end{namespace: "run", labels: must(o.Template())(t).Labels} }
			worker, api, rig := pod(objects[0]), pod(objects[1]), end{namespace: "run", labels: rigLabels()}
			dns, twin := end{namespace: "kube-system", labels: labels.Set{"k8s-app": "kube-dns"}}, end{namespace: "other", labels: rigLabels()}
			for _, c := range []struct {
				name     string
				from, to end
				port     int
				want     bool
			}{
				{"inside", worker, api, 80, tt.workerToAPI},
				{"to the rig", worker, rig, 10000, true},
				{"from the rig", rig, api, 80, true},
				{"DNS", worker, dns, 53, true},
				{"the DNS server's other ports", worker, dns, 9153, false},
				{"to another namespace", worker, twin, 80, false},
				{"from another namespace", twin, api, 80, false},
				{"to the rig from another namespace", twin, rig, 10000, false},
				{"allowed egress", worker, end{ip: "192.0.2.1"}, 443, true},
				{"allowed egress through a link", rig, end{ip: "192.0.2.1"}, 443, true},
				{"another port", worker, end{ip: "192.0.2.1"}, 80, false},
				{"another host", worker, end{ip: "192.0.2.2"}, 443, false},
				{"the API server", worker, end{ip: "192.0.2.9"}, 6443, tt.apiServer},
			} {
				equal(t, c.name, c.want, allows(policies, c.from, c.to, c.port))
			}
		})
	}
}

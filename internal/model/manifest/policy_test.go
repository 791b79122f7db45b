package manifest

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/scenarios"
)

func policy(spec string) string {
	return object("networking.k8s.io/v1", "NetworkPolicy", "own", "spec: {"+spec+"}")
}

func TestPolicies(t *testing.T) {
	ingress := func(rule string) string {
		return policy("podSelector: {matchLabels: {app: api}}, ingress: [{" + rule + "}]")
	}
	egress := func(rule string) string {
		return policy("podSelector: {}, policyTypes: [Egress], egress: [{" + rule + "}]")
	}
	role := binding("ClusterRole", "view", "kind: ServiceAccount, name: a")
	const all, fromAnother = "api dns models", "dns models"
	for name, tt := range map[string]struct {
		documents []string
		reaches   string
	}{
		"none":                   {nil, all},
		"a role":                 {[]string{role}, all + " kubernetes"},
		"a role and a policy":    {[]string{role, egress("ports: [{port: 6443}]")}, "kubernetes"},
		"a role that is denied":  {[]string{role, egress("ports: [{port: 80}]")}, "api"},
		"deny all":               {[]string{policy("podSelector: {}, policyTypes: [Ingress, Egress]")}, ""},
		"allow all":              {[]string{policy("podSelector: {}, ingress: [{}], egress: [{}]")}, all},
		"egress implies ingress": {[]string{policy("podSelector: {}, egress: [{}]")}, fromAnother},
		"every address":          {[]string{egress("to: [{ipBlock: {cidr: 0.0.0.0/0}}]")}, all},
		"some addresses":         {[]string{egress("to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]")}, fromAnother},
		"only its own pods":      {[]string{egress("to: [{podSelector: {}}]")}, "api"},
		"only DNS":               {[]string{egress("to: [{namespaceSelector: {}}], ports: [{port: 53, protocol: UDP}]")}, "dns"},
		"every namespace":        {[]string{ingress("from: [{namespaceSelector: {}}]")}, all},
		"its own namespace":      {[]string{ingress("from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: prod}}}]")}, all},
		"only another namespace": {[]string{ingress("from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}}]")}, fromAnother},
		"the worker":             {[]string{ingress("from: [{podSelector: {matchLabels: {app: worker}}}]")}, all},
		"an expression":          {[]string{ingress("from: [{podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [worker]}]}}]")}, fromAnother},
		"someone else":           {[]string{ingress("from: [{podSelector: {matchLabels: {app: web}}}]")}, fromAnother},
		"a named port":           {[]string{ingress("ports: [{port: http}]")}, all},
		"a range":                {[]string{ingress("ports: [{port: 70, endPort: 80}]")}, all},
		"another port":           {[]string{ingress("ports: [{port: 81}, {port: admin}, {port: 80, protocol: UDP}]")}, fromAnother},
		"policies add up":        {[]string{ingress("ports: [{port: 81}]"), ingress("ports: [{port: 80}]")}, all},
	} {
		inst := testInstrumentation()
		inst.Egress = []Endpoint{
			{Address: scenarios.Address{Host: "models.example.com", Port: 8443}, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}},
			{Address: scenarios.Address{Host: "nowhere.example.com", Port: 8443}},
		}
		apiServer := []netip.AddrPort{netip.MustParseAddrPort("10.43.0.1:443"), netip.MustParseAddrPort("192.0.2.9:6443")}
		fence := must(inst.Fence(parse(t, tt.documents...), apiServer))(t)
		caller := &network.Pod{Labels: map[string]string{"app": "worker"}}
		callee := &network.Pod{Labels: map[string]string{"app": "api"}, Ports: map[string]int{"http": 80}}
		letsOut := func(protocol, address string) bool {
			dialled := netip.MustParseAddrPort(address)
			return fence.LetsOut(network.Route{Caller: caller, Protocol: protocol, Dialled: dialled, Port: int(dialled.Port())})
		}
		for target, got := range map[string]bool{
			"api":          fence.Connects(network.Route{Caller: caller, Callee: callee, Protocol: network.TCP, Port: 80}),
			"dns":          fence.Resolves(caller),
			"models":       letsOut(network.TCP, "192.0.2.1:8443"),
			"kubernetes":   letsOut(network.TCP, "10.43.0.1:443"),
			"another port": letsOut(network.TCP, "192.0.2.1:80"),
			"another host": letsOut(network.TCP, "192.0.2.2:8443"),
			"UDP":          letsOut(network.UDP, "192.0.2.1:8443"),
		} {
			equal(t, name+": "+target, slices.Contains(strings.Fields(tt.reaches), target), got)
		}
	}
}

func TestAPolicyIsLeftToTheRig(t *testing.T) {
	equal(t, "deployed objects", 0, len(must(Instrument(parse(t, policy("podSelector: {}")), testInstrumentation()))(t)))
}

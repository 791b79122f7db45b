package network

import (
	"net/netip"
	"slices"
)

// A Fence holds what a namespace's pods may reach beyond each other, and the application's own policies.
type Fence struct {
	// Egress holds the project's outside hosts.
	Egress []Host `json:"egress,omitempty"`
	// APIServer is empty unless the application has been given rights there.
	APIServer []netip.AddrPort `json:"api_server,omitempty"`
	Policies  []Policy         `json:"policies,omitempty"`
	// Aliases hold the names that Compose allows and a Service cannot have, such as my_db.
	Aliases []Alias `json:"aliases,omitempty"`
}

// An Alias is a further host name of a Service, in lower case.
type Alias struct {
	Name    string `json:"name"`
	Service string `json:"service"`
}

// A Host is an outside host, pinned to the addresses that it had when the run began.
type Host struct {
	Name      string           `json:"name"`
	Addresses []netip.AddrPort `json:"addresses"`
}

// A Policy is one direction of one of the application's NetworkPolicies.
type Policy struct {
	Pods Selector `json:"pods"`
	// Egress is false for a policy on what comes in.
	Egress bool   `json:"egress,omitempty"`
	Rules  []Rule `json:"rules,omitempty"`
}

// A Rule allows traffic with some peers on some ports. With no ports, it allows them all.
type Rule struct {
	// Peers choose pods of the same namespace.
	Peers []Selector `json:"peers,omitempty"`
	// Outside is whether it names any peer beyond the namespace. Production's addresses and namespaces are not
	// this cluster's, so which peer it names cannot be checked.
	Outside bool   `json:"outside,omitempty"`
	Ports   []Port `json:"ports,omitempty"`
}

// Connects reports whether the policies let one pod call another.
func (f Fence) Connects(r Route) bool {
	names := func(pod *Pod) func(Rule) bool {
		return func(rule Rule) bool {
			return rule.covers(r) && slices.ContainsFunc(rule.Peers, func(s Selector) bool { return s.selects(pod) })
		}
	}
	return f.allows(r.Caller, true, names(r.Callee)) && f.allows(r.Callee, false, names(r.Caller))
}

// LetsOut reports whether a pod may call an address that is not the namespace's.
func (f Fence) LetsOut(r Route) bool {
	switch {
	case r.Protocol != TCP:
		return false
	case slices.Contains(f.APIServer, r.Dialled):
		// A policy sees the port of the API server's Service on some clusters, and its own on others.
		return slices.ContainsFunc(f.APIServer, func(a netip.AddrPort) bool { return f.leaves(r.Caller, TCP, int(a.Port())) })
	}
	return slices.ContainsFunc(f.Egress, func(h Host) bool { return slices.Contains(h.Addresses, r.Dialled) }) && f.leaves(r.Caller, TCP, r.Port)
}

// Resolves reports whether the policies let a pod use the cluster's DNS, which OpenShift serves on port 5353.
func (f Fence) Resolves(pod *Pod) bool { return f.leaves(pod, UDP, 53) || f.leaves(pod, UDP, 5353) }

func (f Fence) leaves(pod *Pod, protocol string, port int) bool {
	// The name by which a policy knows the port of CoreDNS.
	outside := Route{Protocol: protocol, Port: port, Callee: &Pod{Ports: map[string]int{"dns": 53}}}
	return f.allows(pod, true, func(rule Rule) bool { return rule.Outside && rule.covers(outside) })
}

// allows is true if no policy governs the pod in that direction, or one that does has a rule that fits.
func (f Fence) allows(pod *Pod, egress bool, fits func(Rule) bool) bool {
	governed := false
	for _, policy := range f.Policies {
		if policy.Egress != egress || !policy.Pods.selects(pod) {
			continue
		}
		if slices.ContainsFunc(policy.Rules, fits) {
			return true
		}
		governed = true
	}
	return !governed
}

func (rule Rule) covers(r Route) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p Port) bool { return p.covers(r) })
}

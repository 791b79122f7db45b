// Package network describes who may call whom in an experiment's namespace, and which connections a link
// means. The harness derives these values from the manifests, and the rig applies them to each new connection.
package network

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// ClusterDomain ends the full name of every Service.
const ClusterDomain = "cluster.local"

// The protocols that have ports, as Kubernetes spells them.
const (
	TCP  = "TCP"
	UDP  = "UDP"
	SCTP = "SCTP"
)

// A Pod is one of the application's pods.
type Pod struct {
	Name, UID string
	// Workload is kind/name.
	Workload string
	Labels   map[string]string
	// Ports holds the numbers of its named ports.
	Ports map[string]int
}

// A Selector chooses pods by label, in the syntax of kubectl's -l. An empty one chooses them all.
type Selector string

func (s Selector) selects(pod *Pod) bool {
	parsed, err := labels.Parse(string(s))
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

// A Port is a number, a range up to Last, or the name of a container's port. With none of them it is every port.
type Port struct {
	Protocol string `json:"protocol"`
	Number   int    `json:"number,omitempty"`
	Last     int    `json:"last,omitempty"`
	Name     string `json:"name,omitempty"`
}

func (p Port) covers(r Route) bool {
	switch {
	case p.Protocol != r.Protocol:
		return false
	case p.Name != "":
		return r.Callee != nil && r.Callee.Ports[p.Name] == r.Port
	}
	return p.Number == 0 || p.Number <= r.Port && r.Port <= max(p.Number, p.Last)
}

// A Route says who calls, and who answers.
type Route struct {
	Caller   *Pod
	Protocol string
	// Dialled is the address that the caller asked for, and Service the Service that has it, if any does.
	Dialled netip.AddrPort
	Service string
	// Callee is the pod that answers. It is nil for a witness, for an outside host, and until a Service has chosen one.
	Callee  *Pod
	Witness string
	// Port is the one that is answered on, which a Service may have translated.
	Port int
}

// A Link is a name for connections, chosen by who calls and who answers, whatever name or address was dialled.
type Link struct {
	// From lists the calling workloads, as kind/name.
	From []string `json:"from"`

	// The callee is a Witness, an Outside host, a Workload's pods, or the Pods behind a Service.
	Witness  string           `json:"witness,omitempty"`
	Outside  []netip.AddrPort `json:"outside,omitempty"`
	Workload string           `json:"workload,omitempty"`
	Pods     *Selector        `json:"pods,omitempty"`
	// Port is the one that the pods answer on.
	Port Port `json:"port,omitzero"`
	// Service and ServicePort show that a connection is the link's before it has reached any pod.
	Service     string `json:"service,omitempty"`
	ServicePort int    `json:"service_port,omitempty"`
}

// Carries reports whether a connection is one of the link's.
func (l Link) Carries(r Route) bool {
	switch {
	case !slices.Contains(l.From, r.Caller.Workload):
		return false
	case r.Witness != "":
		return r.Witness == l.Witness
	case r.Service != "" && r.Service == l.Service && int(r.Dialled.Port()) == l.ServicePort:
		return true
	case r.Callee == nil:
		return slices.Contains(l.Outside, r.Dialled)
	}
	return l.Port.covers(r) && (l.Workload != "" && r.Callee.Workload == l.Workload || l.Pods != nil && l.Pods.selects(r.Callee))
}

// AnyCarries reports whether a connection belongs to one of some links.
func AnyCarries(links []Link, r Route) bool {
	return slices.ContainsFunc(links, func(l Link) bool { return l.Carries(r) })
}

//go:build linux

package server

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/traffic"
)

const dnsPort = 53

// serveDNS answers the pod's queries until its tap is closed.
func (p *pod) serveDNS() {
	server := dns.Server{PacketConn: p.tap.Queries, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		if answer := p.resolve(query, "udp"); answer != nil {
			_ = w.WriteMsg(answer) // the pod asks again
		}
	})}
	_ = server.ActivateAndServe()
}

// A dnsCall is a pod's TCP connection to the cluster's DNS.
type dnsCall struct{ *pod }

func (dnsCall) Abandon() {}

func (c dnsCall) Carry(caller *net.TCPConn) {
	conn := dns.Conn{Conn: caller}
	defer func() { _ = conn.Close() }()
	for {
		query, err := conn.ReadMsg()
		if err != nil || len(query.Question) != 1 {
			return
		}
		if answer := c.resolve(query, "tcp"); answer != nil && conn.WriteMsg(answer) != nil {
			return
		}
	}
}

// resolve answers for the witnesses and the egress hosts, and asks the cluster about its own names. No other name
// exists, so no query leaves the cluster. The answer is nil where the cluster gave none, or a fault withholds it.
func (p *pod) resolve(query *dns.Msg, transport string) *dns.Msg {
	n, question := p.namespace, query.Question[0]
	name := strings.ToLower(strings.TrimSuffix(question.Name, "."))
	answer := new(dns.Msg).SetReply(query)
	answer.Authoritative, answer.RecursionAvailable = true, true
	switch own, hit := n.ownAddresses(name), n.proxy.MeetLookup(&p.Pod, name); {
	case hit != nil && hit.Hang:
		return nil
	case hit != nil:
		answer.Rcode = dns.RcodeServerFailure
	case !n.fence.Resolves(&p.Pod):
		n.proxy.NotResolved(&p.Pod, name, traffic.Fenced)
		answer.Rcode = dns.RcodeRefused
	case len(own) > 0:
		for _, address := range own {
			if question.Qtype == dns.TypeA {
				answer.Answer = append(answer.Answer, &dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address.AsSlice()})
			}
		}
	case strings.HasSuffix(name, "."+network.ClusterDomain) || n.isReverse(name):
		return n.askCluster(query, name, transport)
	default:
		if question.Qtype == dns.TypeA {
			n.proxy.NotResolved(&p.Pod, name, traffic.NotFound)
		}
		answer.Rcode = dns.RcodeNameError
	}
	return answer
}

// ownAddresses pins an egress host to the very addresses that the fence allows, whatever DNS says later.
func (n *namespace) ownAddresses(name string) (addresses []netip.Addr) {
	for address, w := range n.witnesses {
		if name == w.Name+"."+n.domain() || w.HasHost(name) {
			return []netip.Addr{address}
		}
	}
	for _, host := range n.fence.Egress {
		for _, address := range host.Addresses {
			if strings.TrimSuffix(host.Name, ".") == name && !slices.Contains(addresses, address.Addr()) {
				addresses = append(addresses, address.Addr())
			}
		}
	}
	return addresses
}

// domain holds the namespace's Services.
func (n *namespace) domain() string { return n.name + ".svc." + network.ClusterDomain }

// isReverse reports whether a name asks who has one of the namespace's addresses.
func (n *namespace) isReverse(name string) bool {
	digits, isReverse := strings.CutSuffix(name, ".in-addr.arpa")
	parts := strings.Split(digits, ".")
	slices.Reverse(parts)
	address, _ := netip.ParseAddr(strings.Join(parts, "."))
	_, _, inside := n.locate(address)
	return isReverse && inside
}

// askCluster passes a query on to the cluster's own server. An alias gets its Service's addresses.
func (n *namespace) askCluster(query *dns.Msg, name, transport string) *dns.Msg {
	asked := query.Copy()
	i := slices.IndexFunc(n.fence.Aliases, func(alias network.Alias) bool { return name == alias.Name+"."+n.domain() })
	if i >= 0 {
		asked.Question[0].Name = n.fence.Aliases[i].Service + "." + n.domain() + "."
	}
	answer, _, _ := (&dns.Client{Net: transport}).Exchange(asked, netip.AddrPortFrom(n.node.DNS, dnsPort).String())
	if answer == nil {
		return nil
	}
	answer.Question, answer.Compress = query.Question, true // as it came, so that it still fits
	for _, record := range answer.Answer {
		if i >= 0 {
			record.Header().Name = query.Question[0].Name
		}
	}
	return answer
}

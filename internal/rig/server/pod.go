//go:build linux

package server

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/rig/container"
	"github.com/shakedown/shakedown/internal/rig/proxy"
	"github.com/shakedown/shakedown/internal/rig/tap"
)

// A pod decides about its own flows, as a tap.Handler. A call to a Service is judged where it arrives, since only
// then is it known which pod answers.
type pod struct {
	network.Pod
	namespace     *namespace
	ip            netip.Addr
	nodeAddresses []netip.Addr
	tap           *tap.Tap
	cgroup        *container.Pod
	// probed is when the harness last connected, in Unix nanoseconds.
	probed atomic.Int64
	// census is from the start of the pass, and is under the namespace's lock.
	census container.Census
	// soundings holds the time of the last that came from each pod, by its UID.
	soundings sync.Map

	mu sync.Mutex
	// arrivals says where the rig's dials from this pod have arrived, by the sequence number of their SYN. A source
	// port would not do: dials to two addresses may share one, and a Service may change it.
	arrivals map[uint32]arrival
	// turnedAway counts the dials that were refused on arrival, and recorded there, but have not returned yet.
	turnedAway int
}

type arrival struct {
	callee *network.Pod
	port   int
	// expiry forgets one whose dial has failed.
	expiry *time.Timer
}

// longestDial is more than the time for which Linux repeats a SYN.
const longestDial = 3 * time.Minute

// Arrive admits the harness, and the namespace's pods as far as policies and faults allow.
func (p *pod) Arrive(flow tap.Flow) bool {
	n := p.namespace
	if slices.Contains(p.nodeAddresses, flow.From.Addr()) {
		if flow.TTL <= routingTTL {
			n.noteRouted(p)
			return false
		}
		p.probed.Store(time.Now().UnixNano())
		return true
	}
	caller, _, _ := n.locate(flow.From.Addr())
	if caller == nil {
		return false
	} else if flow.IsSounding() {
		p.soundings.Store(caller.UID, time.Now())
		return false
	}
	route := network.Route{Caller: &caller.Pod, Callee: &p.Pod, Protocol: flow.Protocol, Dialled: flow.To, Port: int(flow.To.Port())}
	admitted := caller == p || n.fence.Connects(route)
	if !admitted {
		n.proxy.NotConnected(route, traffic.Fenced)
	}
	if flow.Protocol != network.TCP {
		return admitted
	}
	admitted = admitted && n.proxy.Admit(route)
	caller.mu.Lock()
	defer caller.mu.Unlock()
	if admitted {
		caller.arrivals[flow.Sequence] = arrival{&p.Pod, route.Port, time.AfterFunc(longestDial, func() { caller.takeArrival(flow.Sequence) })}
	} else {
		caller.turnedAway++
	}
	return admitted
}

func (p *pod) route(flow tap.Flow) (route network.Route, inside bool) {
	route = network.Route{Caller: &p.Pod, Protocol: flow.Protocol, Dialled: flow.To, Port: int(flow.To.Port())}
	_, route.Service, inside = p.namespace.locate(flow.To.Addr())
	return route, inside
}

// Leave keeps all but TCP inside the namespace.
func (p *pod) Leave(flow tap.Flow) bool {
	route, inside := p.route(flow)
	if !inside {
		p.namespace.proxy.NotConnected(route, traffic.Fenced)
	}
	return inside
}

// Connect leads to a witness, to DNS, or wherever the pod dialled if the fence allows that.
func (p *pod) Connect(ctx context.Context, flow tap.Flow) (tap.Call, error) {
	n := p.namespace
	route, inside := p.route(flow)
	c := &call{proxy: n.proxy, Connection: proxy.Connection{Route: route, Sequence: flow.Sequence, Socket: func() uint32 { return p.tap.Socket(flow) }}}
	w := n.witnesses[flow.To.Addr()]
	if w != nil && w.ListensOn(route.Port) {
		c.Witness = w.Name
	}
	switch {
	case flow.To == netip.AddrPortFrom(n.node.DNS, dnsPort):
		return dnsCall{p}, nil
	case c.Witness == "" && !inside && !n.fence.LetsOut(route):
		n.proxy.NotConnected(route, traffic.Fenced)
		return nil, syscall.ECONNREFUSED
	case !n.proxy.Admit(c.Route):
		return nil, syscall.ECONNREFUSED
	case c.Witness != "":
		return c, c.joinWitness(w)
	}
	if err := p.dial(ctx, c); err != nil || !network.AnyCarries(n.relayed, c.Route) {
		return c, err
	}
	return c, c.joinRelay()
}

// dial connects from inside the pod, and completes the call's route with where that arrived.
func (p *pod) dial(ctx context.Context, c *call) error {
	conn, err := p.tap.Dial(ctx, c.Dialled)
	if err != nil {
		p.recordFailure(c.Route, err)
		return err
	}
	sequence, err := tap.Sequence(conn)
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	c.callee = conn
	if arrived, ok := p.takeArrival(sequence); ok {
		c.Callee, c.Port = arrived.callee, arrived.port
	} else if c.Service != "" {
		c.Callee = &p.Pod // a Service that leads back to its caller does so from the node's address
	}
	return nil
}

func (p *pod) takeArrival(sequence uint32) (arrival, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	arrived, ok := p.arrivals[sequence]
	if ok {
		arrived.expiry.Stop()
		delete(p.arrivals, sequence)
	}
	return arrived, ok
}

func (p *pod) recordFailure(route network.Route, err error) {
	outcome := traffic.Unanswered
	switch {
	case errors.Is(err, syscall.ECONNREFUSED) && p.takeTurnedAway():
		return
	case errors.Is(err, syscall.ECONNREFUSED):
		outcome = traffic.Refused
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		outcome = traffic.Unreachable
	}
	if callee, _, _ := p.namespace.locate(route.Dialled.Addr()); callee != nil {
		route.Callee = &callee.Pod
	}
	p.namespace.proxy.NotConnected(route, outcome)
}

func (p *pod) takeTurnedAway() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turnedAway--
	taken := p.turnedAway >= 0
	p.turnedAway = max(p.turnedAway, 0)
	return taken
}

// Package proxy carries the TCP connections of one namespace. It reads their exchanges into the traffic record,
// holds one at a gate, and keeps the faults on its links: Toxiproxy's toxics, and those that meet single calls.
// With no fault in force it changes nothing.
package proxy

import (
	"net"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig/protocol"
)

// A Conn is one end of a connection. If it has a SetLinger method, it can also be reset.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// A Connection is one that a pod has opened.
type Connection struct {
	network.Route
	// Socket returns the inode of the caller's own socket, or 0 once the caller has closed it.
	Socket func() uint32
	// Sequence is the number in its SYN, which tells it from the caller's others.
	Sequence uint32
}

// A Proxy is safe for concurrent use.
type Proxy struct {
	// mu guards all that is shared between connections. It is never held during their I/O.
	mu       sync.Mutex
	sessions map[*session]struct{}
	// faults holds every fault by ID, and inForce those that are applied now.
	faults  map[string]*fault
	inForce []*fault
	gates   map[string]*gate
	record  *record
	// talked is when each pod and callee last had more than upkeep.
	talked map[pair]time.Time
}

// New returns a proxy with no connections.
func New() *Proxy {
	return &Proxy{
		sessions: map[*session]struct{}{}, faults: map[string]*fault{}, gates: map[string]*gate{},
		record: newRecord(), talked: map[pair]time.Time{},
	}
}

// Admit reports whether a connection may be made. It may not while its link is down.
func (p *Proxy) Admit(route network.Route) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.admit(route)
}

func (p *Proxy) admit(route network.Route) bool {
	for _, f := range p.inForce {
		if f.report.Down && f.covers(route) {
			f.turnAway(route)
			return false
		}
	}
	return true
}

// Carry joins a connection's two ends, and returns when it is over and both are closed.
func (p *Proxy) Carry(c Connection, caller, callee Conn) {
	s := newSession(p, c, caller, callee)
	if !p.add(s) {
		s.reset()
		return
	}
	defer p.remove(s)
	s.carry()
}

func (p *Proxy) add(s *session) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.admit(s.Route) {
		return false
	}
	p.sessions[s] = struct{}{}
	for _, f := range p.inForce {
		f.expose(s, true)
	}
	return true
}

func (p *Proxy) remove(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s)
}

// Disconnect closes what is left of a pod's connections, which would keep its network namespace alive.
func (p *Proxy) Disconnect(pod *network.Pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.sessions {
		if s.Caller == pod {
			s.close()
		}
	}
}

// An Open is a connection that the proxy is carrying. Port is the caller's, on its own loopback.
type Open struct {
	network.Route
	Port uint16
}

// Connections lists those that are open.
func (p *Proxy) Connections() (all []Open) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.sessions {
		if address, isTCP := s.streams[protocol.Caller].from.RemoteAddr().(*net.TCPAddr); isTCP {
			all = append(all, Open{s.Route, address.AddrPort().Port()})
		}
	}
	return all
}

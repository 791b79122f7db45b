package proxy

import (
	"context"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/protocol"
)

// A gate is under the proxy's lock.
type gate struct {
	rig.GateRequest
	match *expr.Expr
	state rig.Gate
	// socket belongs to the caller that is held. It is nil when none is.
	socket func() uint32
	// chosen is the exchange that a link's gate is to hold, and session its connection.
	chosen  *exchange
	session *session
	// settled is closed when the gate is reached or released, and open when it is released.
	settled, open chan struct{}
}

// A HeldGate is a gate's state, with the inode of the caller's socket while it is holding.
type HeldGate struct {
	rig.Gate
	Socket uint32
}

// Gate arms, awaits or releases a gate.
func (p *Proxy) Gate(ctx context.Context, request rig.GateRequest) (HeldGate, error) {
	g, err := p.changeGate(request)
	if err != nil {
		return HeldGate{}, err
	}
	if request.Verb == rig.Await {
		select {
		case <-g.settled:
		case <-ctx.Done():
			return HeldGate{}, ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return g.measure(), nil
}

// Holding reports whether any gate's caller is waiting.
func (p *Proxy) Holding() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.gates {
		if g.measure().Holding {
			return true
		}
	}
	return false
}

func (g *gate) measure() HeldGate {
	held := HeldGate{Gate: g.state}
	if g.socket != nil {
		held.Socket = g.socket()
	}
	held.Holding = held.Socket != 0
	return held
}

func (p *Proxy) changeGate(request rig.GateRequest) (g *gate, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, known := p.gates[request.ID]
	if !known {
		g = &gate{GateRequest: request, settled: make(chan struct{}), open: make(chan struct{})}
	}
	switch {
	case request.Verb == rig.Release: // an unknown gate stays as a tombstone, so that a late arm holds nothing
		g.release()
	case known:
	case request.Verb != rig.Arm:
		return nil, rig.Problemf(rig.Invalid, "the gate was never armed")
	case request.Call < 1 || (request.Witness == "") == (request.Link == nil):
		return nil, rig.Problemf(rig.Invalid, "a gate needs a witness or a link, and a call counted from 1")
	case request.Match != "":
		if g.match, err = expr.CompileMatch(request.Match); err != nil {
			return nil, rig.Problemf(rig.Invalid, "the gate's match is no condition: %v", err)
		}
	}
	p.gates[request.ID] = g
	return g, nil
}

func (g *gate) release() {
	if g.state.Released {
		return
	}
	g.state.Released, g.state.Held, g.socket = true, g.measure().Holding, nil
	close(g.open)
	if !g.state.Reached {
		close(g.settled)
	}
}

func (g *gate) armed() bool { return !g.state.Reached && !g.state.Released }

// count reports whether a call is the one to hold.
func (g *gate) count() bool {
	g.Call--
	return g.Call == 0
}

func (g *gate) reach(c Connection) {
	g.state.Reached, g.state.Caller, g.socket = true, c.Caller.UID, c.Socket
	if c.Callee != nil {
		g.state.Callee = c.Callee.UID
	}
	close(g.settled)
}

// gateFor returns the gate that holds an exchange at this event, if one does. Every gate counts an exchange as it begins,
// so that the count is the traffic record's, whatever another gate or a fault then does to it.
func (st *stream) gateFor(x *exchange, event protocol.Event) (holder *gate) {
	// A broker's delivery has no answer, and shows like one that the callee has acted.
	isRequest, isResponse := event.Phase == protocol.Requested, st.sender == protocol.Callee && (event.Phase == protocol.Answering || event.OneWay)
	for _, g := range st.proxy.gates {
		if !g.armed() || g.Link == nil {
			continue
		}
		if holdable := g.AtRequest || isResponse || !event.OneWay; isRequest && holdable && g.Link.Carries(st.Route) && g.matches(x) && g.count() {
			g.chosen = x
		}
		if atGate := g.AtRequest && isRequest || !g.AtRequest && isResponse; atGate && g.chosen == x && holder == nil {
			g.reach(st.Connection)
			holder, x.Gated, x.AtRequest, g.session = g, true, g.AtRequest, st.session
		}
	}
	return holder
}

func (g *gate) matches(x *exchange) bool {
	if x.upkeep || g.match == nil {
		return !x.upkeep
	}
	holds, _ := g.match.Holds(field.Set{"protocol": field.String(x.Protocol), "verb": field.String(x.Verb), "summary": field.String(x.Summary)})
	return holds
}

// wait holds a stream until the gate opens, and reports whether the stream goes on. A request whose caller has
// gone meanwhile is lost, as it would be had the caller died just before sending it.
func (st *stream) wait(g *gate) bool {
	select {
	case <-g.open:
	case <-st.over:
		return false
	}
	return st.sender == protocol.Callee || st.Socket() != 0
}

// HoldCall returns once no gate holds a witness's answer to a call, or the context has ended with the call.
// It is called as the request arrives, so a gate is reached however slowly the witness answers.
func (p *Proxy) HoldCall(ctx context.Context, c Connection) {
	var reached []*gate
	p.mu.Lock()
	for _, g := range p.gates {
		if g.armed() && g.Witness == c.Witness && g.count() {
			g.reach(c)
			reached, p.exchangeOf(c, "").Gated = append(reached, g), true
		}
	}
	p.mu.Unlock()
	for _, g := range reached {
		select {
		case <-g.open:
		case <-ctx.Done():
		}
		p.mu.Lock()
		g.socket = nil
		p.mu.Unlock()
	}
}

package server

import (
	"context"

	"github.com/shakedown/shakedown/internal/rig"
)

// A gate is guarded by its callLog's lock.
type gate struct {
	rig.Gate
	witness string
	// left is how many more calls it takes to reach the gate.
	left int
	// settled is closed when the gate is reached or released, and open when it is released.
	settled, open chan struct{}
}

func newGate(witness string, call int) *gate {
	return &gate{witness: witness, left: call, settled: make(chan struct{}), open: make(chan struct{})}
}

// count reports whether the call is the one to hold.
func (g *gate) count(witness, caller string) bool {
	if g.Reached || g.Released || witness != g.witness {
		return false
	}
	g.left--
	if g.left > 0 {
		return false
	}
	g.Reached, g.Holding, g.Caller = true, true, caller
	close(g.settled)
	return true
}

func (g *gate) release() {
	if g.Released {
		return
	}
	g.Released, g.Held, g.Holding = true, g.Holding, false
	close(g.open)
	if !g.Reached {
		close(g.settled)
	}
}

// hold returns when the gate is released, or the caller hangs up.
func (l *callLog) hold(caller context.Context, g *gate) {
	select {
	case <-g.open:
	case <-caller.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	g.Holding = false
}

func (l *callLog) handleGate(ctx context.Context, request rig.GateRequest) (rig.Gate, error) {
	g, err := l.changeGate(request)
	if err != nil {
		return rig.Gate{}, err
	}
	if request.Verb == rig.Await {
		select {
		case <-g.settled:
		case <-ctx.Done():
			return rig.Gate{}, ctx.Err()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return g.Gate, nil
}

func (l *callLog) changeGate(request rig.GateRequest) (*gate, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	g := l.gates[request.ID]
	switch {
	case request.Verb == rig.Release:
		if g == nil {
			g = newGate("", 0) // a tombstone, so that a late arm holds nothing
		}
		g.release()
	case g != nil:
	case request.Verb != rig.Arm:
		return nil, rig.Problemf(rig.Invalid, "the gate was never armed")
	case request.Call < 1 || l.tallies[request.Witness] == nil:
		return nil, rig.Problemf(rig.Invalid, "a gate needs a witness that the rig has, and a call counted from 1")
	default:
		g = newGate(request.Witness, request.Call)
	}
	l.gates[request.ID] = g
	return g, nil
}

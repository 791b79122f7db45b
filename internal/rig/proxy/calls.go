package proxy

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/rig/protocol"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/scenarios"
)

// MeetCall returns the fault of one kind that takes a call on a connection, or nil.
func (p *Proxy) MeetCall(c Connection, kind scenarios.FaultKind, call *web.Call) *web.Hit {
	covers := func(f *fault) bool {
		onlyReverses := f.calls.Reverse && f.calls.Copies == 0 && f.calls.Delay == 0
		return f.covers(c.Route) && (!onlyReverses || call.Callbacks > 1)
	}
	return p.claim(kind, covers, call.Matches, func(f *fault) {
		f.meet(p.exchangeOf(c, protocol.SummaryOf(call.Method, call.RequestURI)), f.calls.Respond != nil || f.calls.Drop)
	})
}

// Identify notes in the record which of a witness's identities a call has had an effect under.
func (p *Proxy) Identify(c Connection, request *http.Request, identity int, duplicate bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Under TLS and HTTP/2, several calls may share an exchange.
	if x := p.exchangeOf(c, protocol.SummaryOf(request.Method, request.RequestURI)); !x.Duplicate {
		x.Identity, x.Duplicate = identity, duplicate
	}
}

// MeetLookup returns the fault that takes a pod's lookup, or nil.
func (p *Proxy) MeetLookup(pod *network.Pod, name string) *web.Hit {
	covers := func(f *fault) bool { return slices.Contains(f.links[0].From, pod.Workload) }
	matches := func(condition string) bool {
		holds, _ := expr.Eval(condition, field.Set{"name": field.String(name)})
		return condition == "" || holds.Equal(field.Bool(true))
	}
	return p.claim(scenarios.DNS, covers, matches, func(f *fault) {
		outcome := traffic.Refused
		if f.calls.Hang {
			outcome = traffic.Unanswered
		}
		f.meet(lookup(pod, name, outcome), true)
	})
}

// claim finds the oldest fault that matches and has not used up its times, and counts one more.
func (p *Proxy) claim(kind scenarios.FaultKind, covers func(*fault) bool, matches func(condition string) bool, count func(*fault)) *web.Hit {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range slices.Clone(p.inForce) {
		if !f.takes(kind) || !covers(f) {
			continue
		}
		// A match may have to wait for the call's body.
		p.mu.Unlock()
		matched := matches(f.calls.Match)
		p.mu.Lock()
		if matched && f.takes(kind) {
			f.report.Calls++
			f.delaysUntil = time.Now().Add(f.calls.Delay.Std())
			count(f)
			return &web.Hit{Fault: *f.calls, Ended: f.removed}
		}
	}
	return nil
}

func (f *fault) takes(kind scenarios.FaultKind) bool {
	return f.calls != nil && f.calls.Kind == kind && !f.report.State.Ended() && (f.calls.Times == 0 || f.report.Calls < f.calls.Times)
}

// exchangeOf finds a call in the traffic record. Under TLS, that is the connection's latest turn.
func (p *Proxy) exchangeOf(c Connection, summary string) *exchange {
	for s := range p.sessions {
		if s.Caller != c.Caller || s.Sequence != c.Sequence {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(s.open)) {
			if x := s.open[id]; x.Summary == summary && len(x.met) == 0 && x.Identity == 0 {
				return x
			}
		}
		if s.lastWork != nil {
			return s.lastWork
		}
	}
	return attempt(c.Route, protocol.Unknown)
}

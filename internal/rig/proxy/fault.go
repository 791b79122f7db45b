package proxy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// A fault is one ID's fault on a link. It is kept after it ends, so that a late inject does nothing. It is under
// the proxy's lock.
type fault struct {
	id    string
	proxy *Proxy
	links []network.Link
	// only is the one connection of those links that it acts on, or nil for all.
	only *session
	// toxic and calls are both nil where the fault takes its links down.
	toxic  *toxic
	calls  *scenarios.Fault
	report rig.LinkFault
	lease  time.Duration
	expiry *time.Timer
	// delaysUntil is when the last call that it met may go on.
	delaysUntil time.Time
	// removed is closed when the fault ends.
	removed chan struct{}
}

// Fault injects, reads, renews or restores a fault on a link.
func (p *Proxy) Fault(request rig.LinkRequest) (report rig.LinkFault, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if request.ID == "" {
		return report, rig.Problemf(rig.Invalid, "a fault needs an ID")
	}
	f := p.faults[request.ID]
	if f == nil {
		f = &fault{id: request.ID, proxy: p, removed: make(chan struct{})}
		p.faults[f.id] = f
	}
	switch request.Verb {
	case rig.Inject:
		err = f.inject(request)
	case rig.Renew:
		if f.report.State == rig.Applied {
			f.expiry.Reset(f.lease)
		}
	case rig.Restore:
		f.end(rig.Restored)
	case rig.Read:
	default:
		err = rig.Problemf(rig.Invalid, "a fault has no verb %q", request.Verb)
	}
	report = f.report
	for _, other := range p.inForce {
		if other.toxic != nil {
			report.Toxics = append(report.Toxics, other.toxic.readBack())
		}
	}
	return report, err
}

func (f *fault) inject(request rig.LinkRequest) (err error) {
	switch {
	case f.report.State != rig.Unknown:
		return nil
	case request.Calls != nil && (request.Down || request.Toxic != nil), request.Calls == nil && request.Down == (request.Toxic != nil):
		return rig.Problemf(rig.Invalid, "a fault is on calls, or else either a toxic or down")
	case len(request.Links) == 0:
		return rig.Problemf(rig.Invalid, "a fault needs a link")
	case request.HeldOnly && cmp.Or(f.proxy.gates[f.id], new(gate)).session == nil:
		return rig.Problemf(rig.Invalid, "the fault's gate has held no connection")
	case request.Toxic != nil:
		if f.toxic, err = parseToxic(*request.Toxic); err != nil {
			return err
		}
	}
	p := f.proxy
	if request.HeldOnly {
		f.only = p.gates[f.id].session
	}
	f.links, f.calls, f.lease = request.Links, request.Calls, rig.LeaseOf(request.Lease)
	f.report.State, f.report.Down = rig.Applied, request.Down
	f.expiry = time.AfterFunc(f.lease, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		f.end(rig.Lapsed)
	})
	p.inForce = append(p.inForce, f)
	for s := range p.sessions {
		if request.Down && f.actsOn(s) {
			f.cut(s)
		}
		f.expose(s, false)
	}
	return nil
}

// covers reports whether the fault acts on every connection of a route, also those to come.
func (f *fault) covers(route network.Route) bool {
	return f.only == nil && network.AnyCarries(f.links, route)
}

func (f *fault) actsOn(s *session) bool {
	return f.covers(s.Route) || f.only == s && network.AnyCarries(f.links, s.Route)
}

func (f *fault) end(state rig.State) {
	if f.report.State.Ended() {
		return
	}
	if f.report.State == rig.Applied {
		f.expiry.Stop()
	}
	f.report.State, f.report.Down, f.report.StillDelaying = state, false, time.Now().Before(f.delaysUntil)
	f.proxy.inForce = slices.DeleteFunc(f.proxy.inForce, func(other *fault) bool { return other == f })
	for s := range f.proxy.sessions {
		s.exposures = slices.DeleteFunc(s.exposures, func(e *exposure) bool {
			if e.fault == f && e.hanging(s) {
				f.report.Freed++
			}
			return e.fault == f
		})
	}
	close(f.removed)
}

// cut resets a connection of a link that goes down.
func (f *fault) cut(s *session) {
	f.report.Cut++
	unfinished := slices.Collect(maps.Values(s.open))
	// An answer that a gate holds has been read to its end, but its caller has not had it.
	for _, st := range s.streams {
		for _, p := range st.waiting {
			unfinished = append(unfinished, p.exchanges...)
		}
	}
	for _, x := range unfinished {
		if !x.upkeep {
			f.meet(x, true)
		}
	}
	delete(f.proxy.sessions, s)
	s.reset()
}

// turnAway counts a connection that a link which is down has refused.
func (f *fault) turnAway(route network.Route) {
	f.report.Refused++
	f.meet(attempt(route, traffic.Refused), true)
}

// meet counts an exchange towards the fault's proof, once.
func (f *fault) meet(x *exchange, cut bool) {
	x.Cut = x.Cut || cut
	if slices.Contains(x.met, f) {
		return
	}
	if x.met = append(x.met, f); x.Fault == "" {
		x.Fault = f.id
		f.proxy.record.met[f.id]++
	}
	f.report.Exchanges++
	f.proxy.record.add(x)
}

package proxy

import (
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/traffic"
)

// A record keeps a pass's first exchanges, which show how the work goes, and its last, which show the system at rest.
const firstKept, lastKept = 3000, 2000

type record struct {
	first, last []*exchange
	dropped     int
	met         map[string]int
	// earlier lists the hosts that were tried in vain before this record began.
	earlier []string
}

func newRecord() *record { return &record{met: map[string]int{}} }

// add ignores an exchange that it has had before.
func (r *record) add(x *exchange) {
	if x.record == r {
		return
	}
	x.record = r
	if len(r.first) < firstKept {
		r.first = append(r.first, x)
		return
	}
	if r.last = append(r.last, x); len(r.last) > lastKept {
		r.last, r.dropped = r.last[1:], r.dropped+1
	}
}

// Traffic returns a copy of the record.
func (p *Proxy) Traffic() traffic.Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	copied := traffic.Record{Until: time.Now(), Dropped: p.record.dropped, Met: maps.Clone(p.record.met), Earlier: p.record.earlier}
	for _, x := range slices.Concat(p.record.first, p.record.last) {
		copied.Exchanges = append(copied.Exchanges, x.Exchange)
	}
	// Upkeep is added only when it meets a fault.
	slices.SortStableFunc(copied.Exchanges, func(a, b traffic.Exchange) int { return a.At.Compare(b.At) })
	return copied
}

// Forget begins a new record.
func (p *Proxy) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	earlier := slices.Clone(p.record.earlier)
	for _, x := range slices.Concat(p.record.first, p.record.last) {
		if x.IsStray() {
			earlier = append(earlier, x.Summary)
		}
	}
	p.record = newRecord()
	p.record.earlier = slices.Compact(slices.Sorted(slices.Values(earlier)))
}

// NotConnected records a flow that never reached its callee.
func (p *Proxy) NotConnected(route network.Route, outcome string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record.add(attempt(route, outcome))
}

// NotResolved records a name that a pod could not look up.
func (p *Proxy) NotResolved(pod *network.Pod, name, outcome string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record.add(lookup(pod, name, outcome))
}

func lookup(pod *network.Pod, name, outcome string) *exchange {
	x := &exchange{Exchange: between(network.Route{Caller: pod}, time.Now())}
	x.To, x.Protocol, x.Verb, x.Summary, x.Outcome = traffic.DNS, traffic.DNS, traffic.Lookup, name, outcome
	return x
}

func attempt(route network.Route, outcome string) *exchange {
	x := &exchange{Exchange: between(route, time.Now())}
	x.Protocol, x.Verb, x.Summary, x.Outcome = "ip", traffic.Connect, route.Dialled.String(), outcome
	if route.Protocol == network.TCP {
		x.Protocol = "tcp"
	}
	return x
}

// between begins an exchange on a route.
func between(route network.Route, at time.Time) traffic.Exchange {
	x := traffic.Exchange{At: at, From: route.Caller.Workload, Caller: route.Caller.Name, To: traffic.Outside}
	switch {
	case route.Callee != nil:
		x.To, x.Callee, x.Port = route.Callee.Workload, route.Callee.Name, route.Port
	case route.Witness != "":
		x.To = "witness/" + route.Witness
	case route.Service != "":
		x.To = "service/" + route.Service
	}
	return x
}

// A pair holds the UID of a pod, and the UID or the address of its callee.
type pair struct{ caller, callee string }

func pairOf(route network.Route) pair {
	if route.Callee != nil {
		return pair{route.Caller.UID, route.Callee.UID}
	}
	return pair{route.Caller.UID, route.Dialled.String()}
}

// Partners lists those with whom a pod has had more than upkeep since some time, whichever of them called.
func (p *Proxy) Partners(pod *network.Pod, since time.Time) (partners []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ends, last := range p.talked {
		switch {
		case last.Before(since) || ends.caller == ends.callee:
		case ends.caller == pod.UID:
			partners = append(partners, ends.callee)
		case ends.callee == pod.UID:
			partners = append(partners, ends.caller)
		}
	}
	slices.Sort(partners)
	return slices.Compact(partners)
}

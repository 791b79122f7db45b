package server

import (
	"context"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

// proxyTimeout is how long a request waits for Toxiproxy, which cannot change a chain while one of its receivers
// has stopped reading. The work continues after the request has timed out.
const proxyTimeout = 8 * time.Second

func (s *server) handleLink(ctx context.Context, request rig.LinkRequest) (rig.LinkFault, error) {
	l, ok := s.links[request.Link]
	if !ok || request.ID == "" {
		return rig.LinkFault{}, rig.Problemf(rig.Invalid, "a fault needs an ID and a link that the rig has")
	}
	var fault rig.LinkFault
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		fault, err = l.fault(request.ID).handle(request)
	}()
	ctx, cancel := context.WithTimeout(ctx, proxyTimeout)
	defer cancel()
	select {
	case <-done:
		return fault, err
	case <-ctx.Done():
		return rig.LinkFault{}, rig.Problemf(rig.Stuck, "the proxy did not finish the %s within %s", request.Verb, proxyTimeout)
	}
}

func (l *link) fault(id string) *linkFault {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.faults[id] == nil {
		l.faults[id] = &linkFault{link: l}
	}
	return l.faults[id]
}

// A linkFault is one ID's fault on one link. It is kept after it ends, so that a late inject does nothing.
type linkFault struct {
	link *link

	mu    sync.Mutex
	state rig.State
	// toxic is nil where the fault takes the link down.
	toxic *liveToxic
	lease time.Duration
	until time.Time
	// origin is the link's count of refused connections when it went down, and refused is how many more there
	// were since.
	origin, refused int64
	cut             int64
}

func (f *linkFault) handle(request rig.LinkRequest) (report rig.LinkFault, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch request.Verb {
	case rig.Inject:
		err = f.inject(request)
	case rig.Renew:
		f.until = time.Now().Add(f.lease)
	case rig.Restore:
		err = f.end(rig.Restored)
	case rig.Read:
	default:
		err = rig.Problemf(rig.Invalid, "a fault has no verb %q", request.Verb)
	}
	if err != nil {
		return report, err
	}
	f.measure()
	report = rig.LinkFault{State: f.state, Down: f.state == rig.Applied, Cut: f.cut, Refused: f.refused}
	if f.toxic != nil {
		report = rig.LinkFault{State: f.state, Impact: f.link.impactOf(f.toxic)}
	}
	report.Toxics, err = readBack(f.link.parsed.GetToxicArray()...)
	return report, err
}

func (f *linkFault) inject(request rig.LinkRequest) error {
	switch {
	case f.state != rig.Unknown:
		return nil
	case request.Down == (request.Toxic != nil):
		return rig.Problemf(rig.Invalid, "a fault is either a toxic or down")
	case request.Down:
		f.origin = f.link.refused.Load()
		f.cut = f.link.down()
	default:
		var err error
		if f.toxic, err = f.link.addToxic(*request.Toxic); err != nil {
			return err
		}
	}
	f.state, f.lease = rig.Applied, rig.LeaseOf(request.Lease)
	f.until = time.Now().Add(f.lease)
	time.AfterFunc(f.lease, f.expire)
	return nil
}

func (f *linkFault) expire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if left := time.Until(f.until); left > 0 && f.state == rig.Applied {
		time.AfterFunc(left, f.expire)
		return
	}
	_ = f.end(rig.Lapsed) // the fault then stays applied, and its restoration meets the same error
}

func (f *linkFault) end(state rig.State) error {
	if f.state.Ended() {
		return nil
	}
	f.measure()
	switch {
	case f.state == rig.Unknown:
	case f.toxic == nil:
		f.link.up()
	default:
		if err := f.link.removeToxic(f.toxic); err != nil {
			return err
		}
	}
	f.state = state
	return nil
}

func (f *linkFault) measure() {
	if f.state == rig.Applied {
		f.refused = f.link.refused.Load() - f.origin
	}
}

package probe

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/sender"
	"github.com/shakedown/shakedown/scenarios"
)

// A pool keeps connections open for observations in plain HTTP/1. Go sends a request again when such a connection
// turns out to be dead. That suits an observation, but an action must never be sent twice.
type pool struct {
	*http.Transport
	// unfit holds the addresses that speak only HTTP/2.
	unfit sync.Map
}

// A transport sends the HTTP requests of one probe through the rig. Those to one host, such as redirects, share a
// timeout and add up to one latency. The pods of `each` are asked in parallel, so the slowest gives the latency.
type transport struct {
	namespace Namespace
	timeout   time.Duration
	http2     bool
	// turn is set for a request of a stream, and pool for an observation that may use it.
	turn *rig.Turn
	pool *pool

	mu         sync.Mutex
	took       map[string]time.Duration
	timing     rig.Timing
	lost       error
	redirected bool
}

// newTransport returns nil for a kind that sends no HTTP.
func (p *Prober) newTransport(probe scenarios.Probe) *transport {
	reach := probe.Reach()
	if !reach.OverHTTP {
		return nil
	}
	return &transport{namespace: p.namespace, timeout: probe.Timeout.Std(), http2: reach.HTTP2, took: map[string]time.Duration{}}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	address := sender.Address(request.URL)
	pooled := t.pool != nil && request.URL.Scheme == "http"
	if pooled {
		if _, unfit := t.pool.unfit.Load(address); !unfit {
			// After a failure the rig tries too, since it can find out that the port speaks only HTTP/2.
			if response, err := t.pool.RoundTrip(request); err == nil || request.Context().Err() != nil {
				return response, err
			}
		}
	}
	answer, err := t.namespace.Exchange(request.Context(), t.prepare(request, address))
	t.record(address, answer.Timing, err)
	if pooled && answer.HTTP2 {
		t.pool.unfit.Store(address, true)
	}
	switch {
	case err != nil:
		return nil, err
	case answer.Status != 0:
		return &http.Response{
			StatusCode: answer.Status, Header: answer.Header, Trailer: answer.Trailer, Body: io.NopCloser(bytes.NewReader(answer.Body)), Request: request,
		}, nil
	}
	err = errConnection
	if answer.Timing.TimedOut {
		err = errNoAnswer
	}
	if answer.Unsent {
		return nil, unsent{err}
	}
	return nil, err
}

func (t *transport) prepare(request *http.Request, address string) rig.Request {
	out := rig.Request{
		Method: request.Method, URL: request.URL.String(), Host: request.Host, Header: request.Header,
		HTTP2: t.http2, Limit: scenarios.MaxAnswer + 1,
	}
	if request.Body != nil {
		body, _ := request.GetBody() // it is in memory
		out.Body, _ = io.ReadAll(body)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	took, begun := t.took[address]
	if out.Timeout = t.timeout - took; !begun {
		out.Turn = t.turn
	}
	t.redirected = t.redirected || request.Response != nil
	return out
}

func (t *transport) record(address string, timing rig.Timing, lost error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.took[address] += timing.Took
	t.timing.Took, t.timing.Stall = max(t.timing.Took, t.took[address]), max(t.timing.Stall, timing.Stall)
	if lost != nil {
		t.lost = lost
	}
}

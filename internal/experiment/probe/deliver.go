package probe

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

const (
	// deliveryGrace is how long past its timeout a request's outcome may arrive, before the request counts as lost.
	deliveryGrace = time.Minute
	// execPulse is how often the connection to the cluster is checked while a command runs.
	execPulse   = 100 * time.Millisecond
	pingTimeout = 10 * time.Second
)

var errLost = verdict.Found(verdict.ObservationGap, "the harness or the cluster lost a request, so its outcome is unknown")

// deliver sends a probe at most once, and times it. An error is a verdict.Finding if the harness is to blame, and
// otherwise the application caused it.
func (p *Prober) deliver(ctx context.Context, probe scenarios.Probe, scope *Scope, turn *rig.Turn) (field.Set, rig.Timing, error) {
	timeout := probe.Timeout.Std()
	probe.Timeout += scenarios.Duration(deliveryGrace)
	if !probe.Reach().OverHTTP {
		return p.deliverDirectly(ctx, probe, scope, timeout)
	}
	r := &rigTransport{namespace: p.namespace, timeout: timeout, turn: turn, took: map[string]time.Duration{}}
	answer, err := p.ask(ctx, r, probe, scope)
	if r.lost != nil && ctx.Err() == nil {
		return nil, r.timing, harnessError(r.lost)
	}
	return answer, r.timing, err
}

// deliverDirectly times a probe that the rig cannot send for us, such as a command. Such a probe passes through the API
// server and the kubelet. So do pings to the rig, which show when those are stalled or down.
func (p *Prober) deliverDirectly(ctx context.Context, probe scenarios.Probe, scope *Scope, timeout time.Duration) (answer field.Set, timing rig.Timing, err error) {
	stopwatch := rig.Stopwatch{Pulse: execPulse, Check: func(ctx context.Context) { _ = p.namespace.Ping(ctx) }}
	timing = stopwatch.Time(ctx, timeout, func(ctx context.Context) { answer, err = p.ask(ctx, nil, probe, scope) })
	if err == nil || ctx.Err() != nil {
		return answer, timing, err
	}
	soon, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if down := p.namespace.Ping(soon); down != nil || timing.Stall > maxStall {
		return nil, timing, harnessError(down)
	}
	return answer, timing, err
}

// harnessError replaces an error's text, which may quote an address.
func harnessError(err error) error {
	if finding, known := verdict.AsFinding(err); known {
		return finding
	}
	return errLost
}

// A rigTransport sends the HTTP requests of one probe through the rig. Redirects share a timeout, and add up to one
// latency. The pods of `each` are asked in parallel, so the slowest gives the latency.
type rigTransport struct {
	namespace Namespace
	timeout   time.Duration
	turn      *rig.Turn

	mu     sync.Mutex
	took   map[string]time.Duration
	timing rig.Timing
	lost   error
}

func (r *rigTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	out := rig.Request{
		Method: request.Method, URL: request.URL.String(), Host: request.Host, Header: request.Header,
		Timeout: r.left(request.URL.Host), Limit: scenarios.MaxAnswer + 1,
	}
	if redirected := request.Response != nil; !redirected {
		out.Turn = r.turn
	}
	if request.Body != nil {
		out.Body, _ = io.ReadAll(request.Body) // it is in memory
		_ = request.Body.Close()
	}
	answer, err := r.namespace.Exchange(request.Context(), out)
	r.record(request.URL.Host, answer.Timing, err)
	switch {
	case err != nil:
		return nil, err
	case answer.Status != 0:
		return &http.Response{StatusCode: answer.Status, Header: answer.Header, Body: io.NopCloser(bytes.NewReader(answer.Body)), Request: request}, nil
	case answer.Timing.TimedOut:
		return nil, errNoAnswer
	}
	return nil, errConnection
}

func (r *rigTransport) left(host string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.timeout - r.took[host]
}

func (r *rigTransport) record(host string, timing rig.Timing, lost error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.took[host] += timing.Took
	r.timing.Took, r.timing.Stall = max(r.timing.Took, r.took[host]), max(r.timing.Stall, timing.Stall)
	if lost != nil {
		r.lost = lost
	}
}

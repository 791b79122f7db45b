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
	// grace is how long past its timeout we wait to hear what became of a request, before it counts as lost.
	grace = time.Minute
	// execPulse is how often the way into the cluster is tried while a command runs.
	execPulse   = 100 * time.Millisecond
	pingTimeout = 10 * time.Second
)

var errLost = verdict.Found(verdict.ObservationGap, "the harness or the cluster lost a request, so its outcome is unknown")

// deliver sends a probe that must not be repeated, and times it. An error is a verdict.Finding where the
// harness is to blame, and otherwise the application's.
func (p *Prober) deliver(ctx context.Context, probe scenarios.Probe, scope *Scope, turn *rig.Turn) (field.Set, rig.Timing, error) {
	timeout := probe.Timeout.Std()
	probe.Timeout += scenarios.Duration(grace)
	if !probe.Reach().OverHTTP {
		return p.deliverDirectly(ctx, probe, scope, timeout)
	}
	r := &relay{namespace: p.namespace, timeout: timeout, turn: turn, took: map[string]time.Duration{}}
	answer, err := p.ask(ctx, r, probe, scope)
	if r.lost != nil && ctx.Err() == nil {
		return nil, r.timing, ours(r.lost)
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
		return nil, timing, ours(down)
	}
	return answer, timing, err
}

// ours drops an error's own text, which may quote an address.
func ours(err error) error {
	if finding, known := verdict.AsFinding(err); known {
		return finding
	}
	return errLost
}

// A relay has the rig make the HTTP exchanges of one probe. Redirects share a timeout, and add up to one
// latency. The pods of `each` are asked side by side, so the slowest gives the latency.
type relay struct {
	namespace Namespace
	timeout   time.Duration
	turn      *rig.Turn

	mu     sync.Mutex
	took   map[string]time.Duration
	timing rig.Timing
	lost   error
}

func (r *relay) RoundTrip(request *http.Request) (*http.Response, error) {
	out := rig.Request{
		Method: request.Method, URL: request.URL.String(), Host: request.Host, Header: request.Header,
		Timeout: r.left(request.URL.Host), Limit: MaxAnswer + 1,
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

func (r *relay) left(host string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.timeout - r.took[host]
}

func (r *relay) record(host string, timing rig.Timing, lost error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.took[host] += timing.Took
	r.timing.Took, r.timing.Stall = max(r.timing.Took, r.took[host]), max(r.timing.Stall, timing.Stall)
	if lost != nil {
		r.lost = lost
	}
}

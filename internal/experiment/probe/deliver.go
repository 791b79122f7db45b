package probe

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

const (
	// deliveryGrace is how long past its timeout a request's outcome may arrive, before the request counts as lost.
	deliveryGrace = time.Minute
	// lookGrace is the same for an observation, which is soon made again.
	lookGrace = time.Second
	// execPulse is how often the connection to the cluster is checked while a command runs.
	execPulse   = 100 * time.Millisecond
	pingTimeout = 10 * time.Second
)

var errLost = verdict.Found(verdict.ObservationGap, "the harness or the cluster lost a request, so its outcome is unknown")

// look sends a probe that only reads.
func (p *Prober) look(ctx context.Context, probe scenarios.Probe, scope *Scope) (field.Set, error) {
	e := env{scope: scope, observing: true, transport: p.newTransport(probe)}
	if reach := probe.Reach(); reach.Each.Name != "" {
		// Only the rig can tell a silent pod from a silent tunnel, so its verdict must have time to arrive.
		probe.Timeout += scenarios.Duration(lookGrace)
	} else if reach.OverHTTP && !reach.HTTP2 {
		e.transport.pool = p.pool
	}
	return p.ask(ctx, probe, e)
}

// A delivery is what came of an action. It may have an answer although there is an error, if ok rejected the answer.
type delivery struct {
	answer field.Set
	timing rig.Timing
	// redirected is true if the outcome is that of a later request than the action itself.
	redirected bool
}

// deliver sends a probe at most once, and times it. An error is a verdict.Finding if the harness is to blame, and
// otherwise the application caused it.
func (p *Prober) deliver(ctx context.Context, probe scenarios.Probe, e env) (delivery, error) {
	timeout, t := probe.Timeout.Std(), p.newTransport(probe)
	probe.Timeout += scenarios.Duration(deliveryGrace)
	if t == nil {
		answer, timing, err := p.deliverDirectly(ctx, probe, e, timeout)
		return delivery{answer: answer, timing: timing}, err
	}
	if e.transport = t; e.stream != nil {
		t.turn = new(e.stream.turn(e.index))
	}
	answer, err := p.ask(ctx, probe, e)
	if t.lost != nil && ctx.Err() == nil {
		return delivery{timing: t.timing}, harnessError(t.lost)
	}
	return delivery{answer, t.timing, t.redirected}, err
}

// deliverDirectly times a probe that the rig cannot send for us, such as a command. Such a probe passes through the API
// server and the kubelet. So do pings to the rig, which show when those are stalled or down.
func (p *Prober) deliverDirectly(ctx context.Context, probe scenarios.Probe, e env, timeout time.Duration) (answer field.Set, timing rig.Timing, err error) {
	stopwatch := rig.Stopwatch{Pulse: execPulse, Check: func(ctx context.Context) { _ = p.namespace.Ping(ctx) }}
	timing = stopwatch.Time(ctx, timeout, func(ctx context.Context) { answer, err = p.ask(ctx, probe, e) })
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

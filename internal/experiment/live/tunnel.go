package live

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/health"
	"github.com/shakedown/shakedown/internal/host/relay"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/rig"
)

const tunnelPart = "the tunnel into the namespace"

// A tunnel carries e2e commands' connections to the rig, and records when it was down.
type tunnel struct {
	rig     *rig.Client
	monitor *health.Monitor

	mu sync.Mutex
	// dialled holds the time of every dial. There is one connection, so a second dial means that it broke.
	dialled []time.Time
}

// openTunnel returns once the rig has answered. The tunnel closes when lifetime ends.
func openTunnel(ctx, lifetime context.Context, dial rig.DialFunc, token, instance string) (*tunnel, error) {
	t := &tunnel{}
	t.rig = rig.NewClient(func(ctx context.Context) (net.Conn, error) {
		t.mu.Lock()
		t.dialled = append(t.dialled, time.Now())
		t.mu.Unlock()
		return dial(ctx)
	}, token, instance)
	context.AfterFunc(lifetime, t.rig.Close)
	if err := t.rig.Ping(ctx); err != nil {
		return nil, err
	}
	// All e2e traffic crosses the tunnel and tests have short timeouts, so one second of silence is an outage.
	t.monitor = health.NewMonitor(health.Part{Name: tunnelPart, Check: t.rig.Ping, Interval: 200 * time.Millisecond, Threshold: time.Second})
	context.AfterFunc(lifetime, t.monitor.Watch())
	return t, nil
}

// outages includes the first break, however soon it was mended, since it cut every connection in the tunnel.
func (t *tunnel) outages(ctx context.Context, origin time.Time) []evidence.Outage {
	outages := t.monitor.Outages(ctx, origin)
	t.mu.Lock()
	defer t.mu.Unlock()
	redialled := t.dialled[1:]
	if i := slices.IndexFunc(redialled, origin.Before); i >= 0 {
		at := evidence.Millis(redialled[i].Sub(origin).Milliseconds())
		outages = append(outages, evidence.Outage{Part: tunnelPart, From: at, To: at})
	}
	return outages
}

// forward connects a loopback port to an address in the namespace, until the context ends.
func (t *tunnel) forward(ctx context.Context, address string) (port int, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	dial := func(ctx context.Context) (net.Conn, error) { return t.rig.Dial(ctx, address) }
	go func() { _ = relay.Serve(ctx, listener, relay.Unlimited, dial) }()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

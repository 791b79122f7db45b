package live

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/shakedown/shakedown/internal/cluster/health"
	"github.com/shakedown/shakedown/internal/host/relay"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
)

// Access is what an e2e command needs to reach a namespace.
type Access struct {
	Env        []string
	Kubeconfig []byte
	// Ports are the loopback ports that Env and Kubeconfig point to.
	Ports []int
}

// Expose opens every Service on a loopback port, until the context ends.
func (n *Namespace) Expose(ctx context.Context, lasts time.Duration) (Access, error) {
	access := Access{Env: []string{"SHAKEDOWN_NAMESPACE=" + n.config.Namespace}}
	if err := n.connect(ctx); err != nil {
		return access, err
	}
	var err error
	if n.tunnel, err = openTunnel(ctx, n.lifetime, n.config.Client.DialRig, n.credentials()); err != nil {
		return access, err
	}
	for _, service := range manifest.Objects(n.config.Deployment.Objects).Services() {
		variable := "SHAKEDOWN_URL_" + strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_"))
		for i, port := range service.Ports {
			local, err := n.tunnel.forward(ctx, net.JoinHostPort(service.Name, strconv.Itoa(int(port.Port))))
			if err != nil {
				return access, err
			}
			access.Ports = append(access.Ports, local)
			access.Env = append(access.Env, fmt.Sprintf("%s_%d=http://127.0.0.1:%d", variable, port.Port, local))
			if i == 0 {
				access.Env = append(access.Env, fmt.Sprintf("%s=http://127.0.0.1:%d", variable, local))
			}
		}
	}
	if access.Kubeconfig, err = n.kube.Kubeconfig(ctx, n.config.Deployment, lasts); err != nil {
		return access, err
	}
	api, err := apiPort(access.Kubeconfig)
	access.Ports = append(access.Ports, api)
	return access, err
}

func apiPort(kubeconfig []byte) (int, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return 0, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(server.Port())
}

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
func openTunnel(ctx, lifetime context.Context, dial rig.DialFunc, credentials rig.Credentials) (*tunnel, error) {
	t := &tunnel{}
	t.rig = rig.NewClient(func(ctx context.Context) (net.Conn, error) {
		t.mu.Lock()
		t.dialled = append(t.dialled, time.Now())
		t.mu.Unlock()
		return dial(ctx)
	}, credentials)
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

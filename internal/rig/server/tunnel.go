package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/host/relay"
	"github.com/shakedown/shakedown/internal/rig"
)

const dialTimeout = 10 * time.Second

// tunnel joins one HTTP/2 stream to a connection.
func (s *server) tunnel(w http.ResponseWriter, r *http.Request) {
	conn, err := s.network.Tunnel(r.Context(), r.Header.Get(rig.AddressHeader))
	if err != nil {
		status := http.StatusBadGateway
		if errors.Is(err, errOffLimits) {
			status = http.StatusForbidden
		}
		http.Error(w, err.Error(), status)
		return
	}
	// The request's context also ends when this handler returns.
	context.AfterFunc(r.Context(), func() { _ = conn.Close() })
	go func() {
		_, _ = io.Copy(conn, r.Body) // either side may hang up
		_ = conn.Close()
	}()
	if http.NewResponseController(w).Flush() == nil {
		_, _ = io.Copy(flushing{w}, conn)
	}
}

type flushing struct{ http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.ResponseWriter.Write(p)
	if err == nil {
		err = http.NewResponseController(f.ResponseWriter).Flush()
	}
	return n, err
}

var errOffLimits = errors.New("the tunnel reaches only the application's Services and pods")

// A namespace is the DNS domain of an experiment's Services.
type namespace string

func (n namespace) dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errOffLimits, err)
	}
	if host, err = n.qualify(host); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialTimeout, Control: refuseSelf}
	return dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
}

// qualify makes a name absolute, so that no search path leads out of the namespace.
func (n namespace) qualify(host string) (string, error) {
	if _, err := netip.ParseAddr(host); err == nil {
		return host, nil
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	// "api.NS.svc.cluster.local", "api.NS.svc" and "api.NS" are all "api".
	for domain := "." + string(n); domain != ""; domain = domain[:strings.LastIndex(domain, ".")] {
		if short, ok := strings.CutSuffix(name, domain); ok {
			name = short
			break
		}
	}
	// What is left is a Service, or a pod behind a headless one.
	labels := strings.Split(name, ".")
	if len(labels) > 2 || strings.HasPrefix(labels[len(labels)-1], rig.Prefix) {
		return "", errOffLimits
	}
	return name + "." + string(n) + ".", nil
}

// refuseSelf sees the address after it is resolved. The rig's own addresses lead to its controls and links.
func refuseSelf(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil || !target.Addr().IsGlobalUnicast() {
		return errOffLimits
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("list the rig's addresses: %w", err)
	}
	for _, a := range own {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr() == target.Addr().Unmap() {
			return errOffLimits
		}
	}
	return nil
}

// forward passes connections through, including their half-closes and resets.
func forward(ctx context.Context, upstream string) func(*net.TCPConn) {
	return func(client *net.TCPConn) {
		server, err := dialUpstream(upstream)
		if err != nil {
			reset(client)
			return
		}
		relay.Join(ctx, resettable{client}, resettable{server})
	}
}

type resettable struct{ *net.TCPConn }

func (c resettable) Reset() { reset(c.TCPConn) }

func dialUpstream(address string) (*net.TCPConn, error) {
	conn, err := net.DialTimeout("tcp", address, dialTimeout)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// reset closes with RST. An error means that the connection has ended already.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

//go:build linux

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

	"github.com/shakedown/shakedown/internal/rig"
)

const dialTimeout = 10 * time.Second

// tunnel joins one HTTP/2 stream to a connection.
func (n *namespace) tunnel(w http.ResponseWriter, r *http.Request) {
	conn, err := n.dial(r.Context(), r.Header.Get(rig.AddressHeader))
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

// dial connects from the node, so the harness's own traffic never crosses a link.
func (n *namespace) dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errOffLimits, err)
	}
	if host, err = qualify(host, n.domain()); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialTimeout, Control: n.checkDial}
	return dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
}

// qualify makes a name absolute, so that no search path leads out of the namespace.
func qualify(host, domain string) (string, error) {
	if _, err := netip.ParseAddr(host); err == nil {
		return host, nil
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	// "api.NS.svc.cluster.local", "api.NS.svc" and "api.NS" are all "api".
	for suffix := "." + domain; suffix != ""; suffix = suffix[:strings.LastIndex(suffix, ".")] {
		if short, ok := strings.CutSuffix(name, suffix); ok {
			name = short
			break
		}
	}
	// What is left is a Service, or a pod behind a headless one.
	if strings.Count(name, ".") > 1 {
		return "", errOffLimits
	}
	return name + "." + domain + ".", nil
}

// checkDial sees the address after it is resolved. That of a pod that has gone may be another namespace's by now.
func (n *namespace) checkDial(_, address string, socket syscall.RawConn) error {
	target, _ := netip.ParseAddrPort(address)
	switch p, service, inside := n.locate(target.Addr()); {
	case !inside:
		return errOffLimits
	case p == nil && service == "":
		return syscall.EHOSTUNREACH
	}
	return setTTL(socket, probeTTL)
}

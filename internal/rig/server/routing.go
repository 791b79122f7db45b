//go:build linux

package server

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/tap"
)

// The rig's own packets tell a pod's tap what they are for by their time to live, which loses a hop at most.
const (
	routingTTL = tap.MarkedTTL + 20
	probeTTL   = 255
)

// checkRoutes sends to each Service until it has led to all of its pods. Their taps note each arrival and refuse
// it, so the application never sees a connection.
func (n *namespace) checkRoutes(ctx context.Context, all []rig.Routing) (bool, error) {
	n.checkingRoutes.Lock()
	defer n.checkingRoutes.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, routing := range all {
		if _, service, _ := n.locate(routing.Address.Addr()); service == "" {
			return false, errOffLimits
		}
		if !n.routes(ctx, routing) {
			return false, nil
		}
	}
	return true, nil
}

func (n *namespace) routes(ctx context.Context, routing rig.Routing) bool {
	n.mu.Lock()
	clear(n.routed)
	n.mu.Unlock()
	dialer := net.Dialer{Timeout: 50 * time.Millisecond, Control: func(_, _ string, socket syscall.RawConn) error { return setTTL(socket, routingTTL) }}
	for ctx.Err() == nil {
		if conn, err := dialer.DialContext(ctx, strings.ToLower(routing.Protocol), routing.Address.String()); err == nil {
			if _, isUDP := conn.(*net.UDPConn); isUDP {
				_, _ = conn.Write(nil)
			}
			_ = conn.Close()
		}
		if n.reached(routing) {
			return true
		}
		_ = sleep.For(ctx, 5*time.Millisecond) // the loop sees the context's end
		if n.reached(routing) {
			return true
		}
	}
	return false
}

func (n *namespace) noteRouted(p *pod) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routed[p.UID] = true
}

func (n *namespace) reached(routing rig.Routing) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	missing := slices.DeleteFunc(slices.Clone(routing.Pods), func(uid string) bool { return n.routed[uid] })
	return len(missing) == 0 || routing.Sticky && len(missing) < len(routing.Pods)
}

func setTTL(socket syscall.RawConn, ttl int) (err error) {
	closed := socket.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_TTL, ttl) })
	return errors.Join(closed, err)
}

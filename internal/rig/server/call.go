//go:build linux

package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"syscall"

	"github.com/shakedown/shakedown/internal/rig/proxy"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/internal/rig/witness"
	"github.com/shakedown/shakedown/scenarios"
)

// A call is a connection that goes through the proxy.
type call struct {
	proxy.Connection
	proxy  *proxy.Proxy
	callee proxy.Conn
}

func (c *call) Carry(caller *net.TCPConn) { c.proxy.Carry(c.Connection, caller, c.callee) }

func (c *call) Abandon() { _ = c.callee.Close() }

func (c *call) meet(kind scenarios.FaultKind, request *web.Call) *web.Hit {
	return c.proxy.MeetCall(c.Connection, kind, request)
}

func (c *call) joinWitness(w *witness.Witness) error {
	hold := func(ctx context.Context) { c.proxy.HoldCall(ctx, c.Connection) }
	acted := func(r *http.Request, identity int, duplicate bool) {
		c.proxy.Identify(c.Connection, r, identity, duplicate)
	}
	return c.join(func(conn net.Conn) {
		w.Serve(witness.Conn{Conn: conn, Caller: c.Caller.UID, Hold: hold, Meet: c.meet, Acted: acted})
	})
}

// joinRelay puts the relay behind the proxy, so that the record shows what the caller was told.
func (c *call) joinRelay() error {
	callee := c.callee
	err := c.join(func(conn net.Conn) {
		web.Relay(conn, callee, func(request *web.Call) *web.Hit { return c.meet(scenarios.HTTP, request) })
	})
	if err != nil {
		_ = callee.Close()
	}
	return err
}

// join makes a function of the rig's the callee. It uses a pair of sockets, which unlike a pipe have buffers and can be
// half-closed.
func (c *call) join(serve func(net.Conn)) error {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	near, nearErr := connOf(pair[0])
	far, farErr := connOf(pair[1])
	if err := errors.Join(nearErr, farErr); err != nil {
		return err
	}
	c.callee = near.(*net.UnixConn)
	go serve(far)
	return nil
}

func connOf(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "callee")
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}

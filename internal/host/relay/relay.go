// Package relay copies bytes between two connections.
//
// It is written by hand because TCP proxy libraries such as inetaf/tcpproxy cannot pass on a reset,
// which the rig must do, and cannot join a Kubernetes port-forward stream.
package relay

import (
	"context"
	"io"
	"net"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Unlimited lets Serve carry any number of connections at once.
const Unlimited = -1

// TCP returns a dial function for Serve that connects to one address.
func TCP(address string) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }
}

// Serve joins each accepted connection to one made by dial, with at most limit pairs open at once.
// It returns the error that stopped the listener. Ending ctx closes the listener and every connection.
func Serve(ctx context.Context, listener net.Listener, limit int, dial func(context.Context) (net.Conn, error)) error {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var pairs errgroup.Group
	pairs.SetLimit(limit)
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		pairs.Go(func() error {
			server, err := dial(ctx)
			if err != nil {
				return client.Close()
			}
			Join(ctx, client, server)
			return nil
		})
	}
}

// Join copies in both directions until both have ended or ctx ends, and then closes both connections.
// EOF is passed on by CloseWrite and a failure by Reset, or by Close where a connection lacks that method.
func Join(ctx context.Context, a, b io.ReadWriteCloser) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	var copying sync.WaitGroup
	copying.Go(func() { copyAndEnd(b, a) })
	copyAndEnd(a, b)
	copying.Wait()
}

// copyAndEnd leaves the source open, because the other direction may still be delivering to it.
func copyAndEnd(to io.WriteCloser, from io.Reader) {
	_, err := io.Copy(to, from)
	if conn, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = conn.CloseWrite()
	} else if conn, ok := to.(interface{ Reset() }); ok && err != nil {
		conn.Reset()
	} else {
		_ = to.Close()
	}
}

package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(t *testing.T, listener net.Listener) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// pair returns the two ends of one TCP connection.
func pair(t *testing.T) (dialled, accepted *net.TCPConn) {
	t.Helper()
	listener := listen(t)
	dialled = dial(t, listener)
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return dialled, conn.(*net.TCPConn)
}

func wantAll(t *testing.T, from io.Reader, want string) {
	t.Helper()
	if got, err := io.ReadAll(from); string(got) != want || err != nil {
		t.Fatalf("read %q, %v; want %q and EOF", got, err, want)
	}
}

func TestAHalfCloseLeavesTheOtherDirectionOpen(t *testing.T) {
	client, a := pair(t)
	server, b := pair(t)
	go Join(t.Context(), a, b)
	_, _ = io.WriteString(client, "request")
	_ = client.CloseWrite()
	wantAll(t, server, "request")
	_, _ = io.WriteString(server, "response")
	_ = server.Close()
	wantAll(t, client, "response")
}

func TestAConnectionWithoutHalfCloseIsClosedAtEOF(t *testing.T) {
	client, a := pair(t)
	server, b := net.Pipe()
	go Join(t.Context(), a, b)
	_, _ = io.WriteString(client, "request")
	_ = client.CloseWrite()
	wantAll(t, server, "request")
	wantAll(t, client, "")
}

type resetting struct{ *net.TCPConn }

func (r resetting) Reset() { _, _ = r.SetLinger(0), r.Close() }

func TestAResetIsPassedOn(t *testing.T) {
	client, a := pair(t)
	server, b := pair(t)
	go Join(t.Context(), resetting{a}, resetting{b})
	resetting{server}.Reset()
	if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestServeClosesTheClientWhenTheDialFails(t *testing.T) {
	listener := listen(t)
	go func() {
		_ = Serve(t.Context(), listener, 1, func(context.Context) (net.Conn, error) { return nil, syscall.ECONNREFUSED })
	}()
	wantAll(t, dial(t, listener), "")
	wantAll(t, dial(t, listener), "")
}

func TestCancellingServeClosesItsListenerAndConnections(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	listener, stopped := listen(t), make(chan error, 1)
	server, b := pair(t)
	go func() {
		stopped <- Serve(ctx, listener, Unlimited, func(context.Context) (net.Conn, error) { return b, nil })
	}()
	client := dial(t, listener)
	_, _ = io.WriteString(client, "x")
	if _, err := io.ReadFull(server, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	cancel()
	wantAll(t, client, "")
	if err := <-stopped; !errors.Is(err, net.ErrClosed) {
		t.Errorf("Serve returned %v", err)
	}
}

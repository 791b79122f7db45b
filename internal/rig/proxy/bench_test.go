package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig"
)

var (
	worker = &network.Pod{Name: "worker-0", UID: "worker", Workload: "deployment/worker"}
	other  = &network.Pod{Name: "api-0", UID: "api", Workload: "deployment/api"}
	server = &network.Pod{Name: "db-0", UID: "db", Workload: "statefulset/db"}

	link    = network.Link{From: []string{worker.Workload}, Workload: server.Workload, Port: network.Port{Protocol: network.TCP}}
	onLink  = network.Route{Caller: worker, Callee: server, Protocol: network.TCP}
	offLink = network.Route{Caller: other, Callee: server, Protocol: network.TCP}
)

// A bench is a proxy whose connections run over loopback.
type bench struct {
	*testing.T
	*Proxy
	// callerDied makes the callers' sockets look closed.
	callerDied atomic.Bool
	carried    sync.WaitGroup
	// calls gives each call to a witness a port of its own, which stands for its connection's sequence number.
	calls int
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	return &bench{T: t, Proxy: New()}
}

// socketPair returns the two ends of one TCP connection.
func (b *bench) socketPair() (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(b.T, err)
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(b.T, err)
	far, err = listener.AcceptTCP()
	must(b.T, errors.Join(err, listener.Close(), near.SetDeadline(time.Now().Add(time.Minute))))
	b.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func (b *bench) connection(route network.Route) Connection {
	return Connection{Route: route, Sequence: uint32(route.Port), Socket: func() uint32 {
		if b.callerDied.Load() {
			return 0
		}
		return 7
	}}
}

// open returns the application's two ends of a connection, once the proxy has taken it on or turned it away.
func (b *bench) open(route network.Route) (caller, callee *net.TCPConn) {
	caller, front := b.socketPair()
	callee, back := b.socketPair()
	var over atomic.Bool
	b.carried.Go(func() { b.Carry(b.connection(route), front, back); over.Store(true) })
	eventually(b.T, "the connection", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		for s := range b.sessions {
			if s.streams[0].from == front || s.streams[1].from == front {
				return true
			}
		}
		return over.Load()
	})
	return caller, callee
}

// dialEcho returns a connection to a callee that echoes. It has carried nothing yet.
func (b *bench) dialEcho(route network.Route) *net.TCPConn {
	caller, callee := b.open(route)
	go func() {
		_, _ = io.Copy(callee, struct{ io.Reader }{callee})
		_ = callee.Close()
	}()
	return caller
}

// connect returns a connection that has carried bytes both ways, as one in a pool has.
func (b *bench) connect(route network.Route) *net.TCPConn {
	b.Helper()
	conn := b.dialEcho(route)
	b.echoes(conn, "hello")
	return conn
}

func (b *bench) send(conn net.Conn, text string) {
	b.Helper()
	_, err := io.WriteString(conn, text)
	must(b.T, err)
}

func (b *bench) receives(conn net.Conn, want string) {
	b.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		b.Fatalf("want %q, got %q and %v", want, got[:n], err)
	}
}

func (b *bench) pass(from, to net.Conn, text string) {
	b.Helper()
	b.send(from, text)
	b.receives(to, text)
}

func (b *bench) staysSilent(conn net.Conn) {
	b.Helper()
	must(b.T, conn.SetReadDeadline(time.Now().Add(delay)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		b.Fatalf("want silence, got %d bytes and %v", n, err)
	}
	must(b.T, conn.SetReadDeadline(time.Now().Add(time.Minute)))
}

// ends reads up to the connection's end, which is an orderly one for a nil reason.
func (b *bench) ends(conn net.Conn, want string, reason error) {
	b.Helper()
	if got, err := io.ReadAll(conn); string(got) != want || !errors.Is(err, reason) {
		b.Fatalf("want %q and %v, got %q and %v", want, reason, got, err)
	}
}

func (b *bench) reset(conn *net.TCPConn) { must(b.T, errors.Join(conn.SetLinger(0), conn.Close())) }

func roundTrip(conn net.Conn, text string) (string, error) {
	if _, err := io.WriteString(conn, text); err != nil {
		return "", err
	}
	answer := make([]byte, len(text))
	n, err := io.ReadFull(conn, answer)
	return string(answer[:n]), err
}

func (b *bench) echoes(conn net.Conn, text string) {
	b.Helper()
	if got, err := roundTrip(conn, text); err != nil || got != text {
		b.Fatalf("want an echo of %d bytes, got %d, %v", len(text), len(got), err)
	}
}

func newToxic(kind string, attributes map[string]int64) *rig.Toxic {
	return &rig.Toxic{Name: kind, Type: kind, Stream: "downstream", Toxicity: 1, Attributes: attributes}
}

// request sends a request about the link, which must leave the fault in the given state.
func (b *bench) request(request rig.LinkRequest, want rig.State) rig.LinkFault {
	b.Helper()
	request.Links = []network.Link{link}
	fault, err := b.Fault(request)
	if err != nil || fault.State != want {
		b.Fatalf("%s %s: want state %q, got %+v, %v", request.Verb, request.ID, want, fault, err)
	}
	return fault
}

func (b *bench) inject(id string, t *rig.Toxic) rig.LinkFault {
	b.Helper()
	return b.request(rig.LinkRequest{Verb: rig.Inject, ID: id, Toxic: t, Down: t == nil}, rig.Applied)
}

func (b *bench) read(id string) rig.LinkFault {
	b.Helper()
	fault, err := b.Fault(rig.LinkRequest{Verb: rig.Read, ID: id, Links: []network.Link{link}})
	must(b.T, err)
	return fault
}

func (b *bench) restore(id string) rig.LinkFault {
	b.Helper()
	return b.request(rig.LinkRequest{Verb: rig.Restore, ID: id}, rig.Restored)
}

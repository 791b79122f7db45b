package server

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

const (
	token = "token"

	echoLink = rig.FirstPort + iota
	echoForward
	witnessLink
	witnessPort
	otherWitnessPort
)

// A bench is a rig on loopback, in front of a server that echoes.
type bench struct {
	*testing.T
	*rig.Client
	echo  string
	ports sync.Map
	dials atomic.Int64
	wire  atomic.Pointer[net.Conn]
	stop  func()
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
	echo, err := net.Listen("tcp", loopback+":0")
	must(t, err)
	t.Cleanup(func() { _ = echo.Close() })
	go func() {
		_ = accept(func(conn *net.TCPConn) {
			_, _ = io.Copy(conn, struct{ io.Reader }{conn})
			_ = conn.Close()
		})(echo)
	}()
	b := &bench{T: t, echo: echo.Addr().String()}
	b.start(func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
	b.pin()
	return b
}

func (b *bench) start(tunnel func(context.Context, string) (net.Conn, error)) {
	config := rig.Config{
		TokenHash: rig.HashToken(token),
		Links:     []rig.Link{{Name: "echo", Port: echoLink, Upstream: b.echo}, {Name: "target", Port: witnessLink, Witness: "payments"}},
		Forwards:  []rig.Forward{{Port: echoForward, Upstream: b.echo}},
		Witnesses: []rig.Witness{
			{Name: "payments", Port: witnessPort, Identity: "text", Status: 201, Headers: map[string]string{"X-Paid": "yes"}, Body: []byte(`{"ok":true}`)},
			{Name: "mail", Port: otherWitnessPort, Identity: "path", After: delay},
		},
	}
	ready, ended := make(chan struct{}), make(chan error, 1)
	listen := func(_ string, port int) (net.Listener, error) {
		listener, err := net.Listen("tcp", loopback+":0")
		if err == nil {
			b.ports.Store(port, listener.Addr().String())
		}
		if port == rig.ReadyPort {
			close(ready)
		}
		return listener, err
	}
	ctx, cancel := context.WithCancel(b.Context())
	go func() { ended <- Serve(ctx, config, Network{Listen: listen, Tunnel: tunnel}) }()
	b.stop = sync.OnceFunc(func() {
		cancel()
		must(b.T, <-ended)
	})
	select {
	case <-ready:
		b.Cleanup(b.stop)
	case err := <-ended:
		b.Fatal(err)
	}
}

func (b *bench) pin() {
	instance, err := rig.Identify(b.Context(), b.dialControls, token)
	must(b.T, err)
	b.Client = rig.NewClient(b.dialControls, token, instance)
	b.Cleanup(b.Close)
	b.dials.Store(0)
}

func (b *bench) address(port int) string {
	address, _ := b.ports.Load(port)
	return address.(string)
}

func (b *bench) dialControls(context.Context) (net.Conn, error) {
	b.dials.Add(1)
	conn, err := net.Dial("tcp", b.address(rig.ControlPort))
	b.wire.Store(&conn)
	return conn, err
}

// connect returns a connection that has carried bytes both ways, as one in a pool has.
func (b *bench) connect(port int) *net.TCPConn {
	b.Helper()
	conn, err := dialUpstream(b.address(port))
	must(b.T, err)
	b.Cleanup(func() { _ = conn.Close() })
	must(b.T, conn.SetDeadline(time.Now().Add(time.Minute)))
	b.echoes(conn, "hello")
	return conn
}

func exchange(conn net.Conn, text string) (string, error) {
	if _, err := io.WriteString(conn, text); err != nil {
		return "", err
	}
	answer := make([]byte, len(text))
	n, err := io.ReadFull(conn, answer)
	return string(answer[:n]), err
}

func (b *bench) echoes(conn net.Conn, text string) {
	b.Helper()
	if got, err := exchange(conn, text); err != nil || got != text {
		b.Fatalf("want an echo of %d bytes, got %d, %v", len(text), len(got), err)
	}
}

func newToxic(kind string, attributes map[string]int64) *rig.Toxic {
	return &rig.Toxic{Name: kind, Type: kind, Stream: "downstream", Toxicity: 1, Attributes: attributes}
}

// request sends a request about the echo link, which must leave the fault in the given state.
func (b *bench) request(request rig.LinkRequest, want rig.State) rig.LinkFault {
	b.Helper()
	request.Link = "echo"
	fault, err := b.Link(b.Context(), request)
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
	fault, err := b.Link(b.Context(), rig.LinkRequest{Verb: rig.Read, ID: id, Link: "echo"})
	must(b.T, err)
	return fault
}

func (b *bench) restore(id string) rig.LinkFault {
	b.Helper()
	return b.request(rig.LinkRequest{Verb: rig.Restore, ID: id}, rig.Restored)
}

// call posts to a witness, and gives the status, or 0 if there was no answer.
func (b *bench) call(ctx context.Context, port int, body string) int {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+b.address(port)+"/pay?case=2", strings.NewReader(body))
	request.Header.Set("Idempotency-Key", "k")
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	_ = answer.Body.Close()
	return answer.StatusCode
}

func (b *bench) status() rig.Status {
	b.Helper()
	status, err := b.Status(b.Context())
	must(b.T, err)
	return status
}

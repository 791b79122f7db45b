//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/internal/rig/witness"
	"github.com/shakedown/shakedown/scenarios"
)

const token = "token"

// A bench is a rig on loopback behind a fake API server. Its client is that of the namespace "shop", whose one
// Service is loopback, where a server echoes.
type bench struct {
	*testing.T
	*rig.Client
	api API
	// namespaces holds the API server's, as JSON by their names.
	namespaces sync.Map
	server     *Server
	echo       string
	controls   atomic.Pointer[string]
	dials      atomic.Int64
	wire       atomic.Pointer[net.Conn]
	stop       func()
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
	b := &bench{T: t}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if object, found := b.namespaces.Load(strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/")); found {
			_, _ = fmt.Fprint(w, object)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(api.Close)
	b.api = API{URL: api.URL, Client: api.Client(), TokenFile: os.DevNull}
	b.echo = b.serve(func(conn net.Conn) { _, _ = io.Copy(conn, struct{ io.Reader }{conn}) }).Addr().String()
	b.start()
	b.Client = b.enrolled("shop", token, map[netip.Addr]string{netip.MustParseAddr("127.0.0.1"): "echo"})
	b.dials.Store(1)
	return b
}

func (b *bench) listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b.T, err)
	b.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (b *bench) serve(handle func(net.Conn)) net.Listener {
	listener := b.listen()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func(conn net.Conn) { handle(conn); _ = conn.Close() }(conn)
		}
	}()
	return listener
}

func (b *bench) start() {
	listener, server := b.listen(), New(Node{API: b.api})
	b.server = server
	b.controls.Store(new(listener.Addr().String()))
	ctx, cancel := context.WithCancel(b.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ctx, listener) })
	b.stop = func() { cancel(); serving.Wait() }
	b.Cleanup(b.stop)
}

func (b *bench) dialControls(context.Context) (net.Conn, error) {
	b.dials.Add(1)
	conn, err := net.Dial("tcp", *b.controls.Load())
	b.wire.Store(&conn)
	return conn, err
}

// putNamespace gives the API server a namespace whose UID is its name and "-uid".
func (b *bench) putNamespace(name, installation, stamp, tokenHash string) {
	b.namespaces.Store(name, fmt.Sprintf(`{"metadata": {"uid": %q, "labels": {%q: %q}, "annotations": {%q: %q, %q: %q}}}`,
		name+"-uid", label.Installation, installation, label.Stamp, stamp, label.Token, tokenHash))
}

func (b *bench) client(uid, token string) *rig.Client {
	instance, err := rig.Identify(b.Context(), b.dialControls)
	must(b.T, err)
	c := rig.NewClient(b.dialControls, rig.Credentials{Instance: instance, Namespace: uid, Token: token})
	b.Cleanup(c.Close)
	return c
}

func (b *bench) enrolled(name, token string, services map[netip.Addr]string) *rig.Client {
	b.putNamespace(name, "ours", name+"-uid", rig.HashToken(token))
	c := b.client(name+"-uid", token)
	payments := rig.Witness{Name: "payments", Witness: scenarios.Witness{Identity: "path"}}
	_, err := c.Enrol(b.Context(), rig.Enrolment{Name: name, Services: services, Witnesses: []rig.Witness{payments}})
	must(b.T, err)
	return c
}

// fault acts on a fault that takes a link down.
func (b *bench) fault(c *rig.Client, verb rig.Verb) rig.LinkFault {
	b.Helper()
	fault, err := c.Link(b.Context(), rig.LinkRequest{Verb: verb, ID: "f", Links: []network.Link{{From: []string{"deployment/worker"}}}, Down: true})
	must(b.T, err)
	return fault
}

// callWitness returns once the witness of "shop" has answered.
func (b *bench) callWitness() {
	near, far := net.Pipe()
	go b.server.namespace("shop-uid").witnesses[firstWitness].Serve(witness.Conn{
		Acted: func(*http.Request, int, bool) {},
		Conn:  far, Hold: func(context.Context) {}, Meet: func(scenarios.FaultKind, *web.Call) *web.Hit { return nil },
	})
	_, err := io.WriteString(near, "GET / HTTP/1.0\r\n\r\n")
	must(b.T, err)
	_, err = io.ReadAll(near)
	must(b.T, err)
}

func (b *bench) payments(c *rig.Client) rig.Tally {
	b.Helper()
	status, err := c.Status(b.Context())
	must(b.T, err)
	return status.Witnesses["payments"]
}

func echoes(conn net.Conn, text string) error {
	got := make([]byte, len(text))
	_, writeErr := io.WriteString(conn, text)
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != text {
		return errors.Join(fmt.Errorf("want an echo of %q, got %q", text, got), writeErr, err)
	}
	return nil
}

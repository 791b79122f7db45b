// Package witness stands in for an outside HTTP service, and counts the calls that really reach it.
package witness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/rig"
)

// bodies is shared by all witnesses, since they share the rig's memory.
var bodies = newBodyMemory(maxBody, maxBodies)

// A Witness serves the connections that it is given.
type Witness struct {
	rig.Witness
	identifier identifier
	tally      atomic.Pointer[tally]
	inbox      inbox
}

// A Conn is a connection to a witness.
type Conn struct {
	net.Conn
	// Caller is the UID of the pod at its other end.
	Caller string
	// Hold blocks for as long as the answer to a call must be withheld, or until the context ends.
	Hold func(context.Context)
}

type connKey struct{}

// Start runs a witness until the context ends.
func Start(ctx context.Context, config rig.Witness) (*Witness, error) {
	identity, err := expr.Compile(config.Identity)
	if err != nil {
		return nil, fmt.Errorf("compile the identity of witness %s: %w", config.Name, err)
	}
	w := &Witness{Witness: config, identifier: identifier{identity, bodies}, inbox: inbox{make(chan net.Conn), ctx.Done()}}
	w.Recount()
	server := &http.Server{
		Handler: w, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10, Protocols: new(http.Protocols),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		_ = server.Serve(w.inbox) // it fails only when the context ends
		_ = server.Close()
	}()
	return w, nil
}

// Serve takes over a connection, and returns at once.
func (w *Witness) Serve(conn *Conn) {
	select {
	case w.inbox.conns <- conn:
	case <-w.inbox.closed:
		_ = conn.Close()
	}
}

// Recount starts from zero. A call that has begun to arrive still belongs to the old count.
func (w *Witness) Recount() { w.tally.Store(newTally()) }

// Tally returns the counts since then.
func (w *Witness) Tally() rig.Tally { return w.tally.Load().read() }

func (w *Witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	conn, tally := r.Context().Value(connKey{}).(*Conn), w.tally.Load()
	// The call counts from here, whether or not its body arrives or its answer is ever sent.
	call := tally.arrive(conn.Caller)
	id, err := w.identifier.identify(r)
	tally.identified(call, id, err)
	// The server notices a caller that hangs up only once the body has been read to its end.
	_, _ = io.Copy(io.Discard, r.Body)

	delay := time.After(w.After)
	conn.Hold(r.Context())
	select {
	case <-delay:
	case <-r.Context().Done():
		panic(http.ErrAbortHandler) // returning would send an answer that nobody configured
	}
	if len(w.Body) > 0 {
		out.Header().Set("Content-Type", "application/json")
	}
	for name, value := range w.Headers {
		out.Header().Set(name, value)
	}
	out.WriteHeader(cmp.Or(w.Status, http.StatusOK))
	_, _ = out.Write(w.Body) // losing the answer is what some faults are for
}

// An inbox is a listener that is handed its connections.
type inbox struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (i inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.closed:
		return nil, net.ErrClosed
	}
}

func (inbox) Close() error   { return nil }
func (inbox) Addr() net.Addr { return &net.TCPAddr{} }

// Package witness stands in for an outside HTTP service, and counts the calls that really reach it.
package witness

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/scenarios"
)

// A Witness serves the connections that it is given.
type Witness struct {
	rig.Witness
	Surroundings
	lifetime context.Context
	tally    atomic.Pointer[tally]
}

// Surroundings are what a witness needs of its namespace.
type Surroundings struct {
	// TLS has the certificate for its hosts.
	TLS *tls.Config
	// Send takes a callback to the application.
	Send func(context.Context, rig.Request) (rig.Answer, error)
}

// A Conn is a connection to a witness.
type Conn struct {
	net.Conn
	// Caller is the UID of the pod at its other end.
	Caller string
	// Hold blocks for as long as the answer to a call must be withheld, or until the context ends.
	Hold func(context.Context)
	// Meet returns the fault of one kind that meets a call, or nil.
	Meet func(scenarios.FaultKind, *web.Call) *web.Hit
	// Acted is told of each effect, and of the number of its identity.
	Acted func(call *http.Request, identity int, duplicate bool)
}

// New returns a witness that works until the context ends.
func New(ctx context.Context, config rig.Witness, around Surroundings) *Witness {
	w := &Witness{Witness: config, Surroundings: around, lifetime: ctx}
	w.Recount()
	return w
}

// Recount starts from zero, and drops the callbacks that are pending. A call that has begun to arrive still belongs to
// the old count.
func (w *Witness) Recount() {
	if old := w.tally.Swap(newTally(w.lifetime)); old != nil {
		old.end()
	}
}

// Tally returns the counts since then.
func (w *Witness) Tally() rig.Tally { return w.tally.Load().read() }

// Serve returns when the connection is over.
func (w *Witness) Serve(conn Conn) {
	const handshake = 0x16
	peeked := web.Peek(conn.Conn)
	var served net.Conn = peeked
	if first := peeked.First(); len(w.Hosts) > 0 && len(first) > 0 && first[0] == handshake {
		served = w.secure(peeked)
	}
	web.Serve(w.lifetime, served, func(out http.ResponseWriter, r *http.Request) { w.handle(conn, out, r) })
}

// secure notes a client that says that it does not trust the certificate. The failed connection serves no call.
func (w *Witness) secure(conn net.Conn) *tls.Conn {
	secured := tls.Server(conn, w.TLS)
	if failure, ok := errors.AsType[*net.OpError](secured.HandshakeContext(w.lifetime)); ok && isDistrust(failure) {
		w.tally.Load().distrusted()
	}
	return secured
}

func (w *Witness) handle(conn Conn, out http.ResponseWriter, r *http.Request) {
	tally := w.tally.Load()
	// The call counts from here, whether or not its body arrives or its answer is ever sent.
	c := w.read(conn, r, tally)
	tally.arrived(c)
	counted := web.BeforeAnswer(out, func(status int) {
		// A caller that has left never learns how long it was to wait.
		if r.Context().Err() != nil {
			out.Header().Del("Retry-After")
		}
		tally.answered(c, status, out.Header().Get("Retry-After"))
	})
	c.hit.Serve(counted, r, func(out http.ResponseWriter, r *http.Request) {
		answer, effect := tally.act(c)
		if effect != nil {
			conn.Acted(r, effect.identity, effect.duplicate)
			w.callBack(tally, c)
		}
		// The server notices a caller that hangs up only once the body has been read to its end.
		_, _ = io.Copy(io.Discard, r.Body)
		due := time.Now().Add(answer.After.Std())
		conn.Hold(r.Context())
		if sleep.For(r.Context(), time.Until(due)) != nil || r.Context().Err() != nil {
			panic(http.ErrAbortHandler) // returning would send an answer that nobody configured
		}
		respond(r.Context(), out, answer)
	})
}

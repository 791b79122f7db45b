package rig

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// ErrUnreachable means that the rig tried to connect, and could not.
var ErrUnreachable = errors.New("the rig could not connect")

// Dial connects from inside the namespace to a Service ("api:8080") or a pod's address. It never goes
// through a link, so the harness's own traffic cannot prove a fault. The context bounds only the dial.
func (c *Client) Dial(ctx context.Context, address string) (net.Conn, error) {
	stream, cancel := context.WithCancel(c.open)
	defer context.AfterFunc(ctx, cancel)()

	// The pipe gives the stream deadlines. Closing the near end ends the request's body, so what was
	// written before is still delivered.
	near, far := net.Pipe()
	answer, err := c.post(stream, PathTunnel, http.Header{AddressHeader: {address}}, requestBody{far})
	if err != nil {
		cancel()
		_ = near.Close()
		return nil, errors.Join(err, ctx.Err())
	}
	t := &tunnel{Conn: near}
	go func() {
		defer cancel()
		if _, err := io.Copy(far, answer); err != nil {
			t.broken.Store(true)
		}
		_ = far.Close()
		_ = answer.Close()
	}()
	return t, nil
}

var errBroken = errors.New("the tunnel to the rig broke")

// A tunnel returns an error instead of EOF when it breaks, so that a truncated response is not taken for a whole one.
type tunnel struct {
	net.Conn
	broken atomic.Bool
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if errors.Is(err, io.EOF) && t.broken.Load() {
		err = errBroken
	}
	return n, err
}

// requestBody stops a pending read when the transport has done with it. Closing the pipe instead would
// lose the end of the answer.
type requestBody struct{ net.Conn }

func (b requestBody) Close() error { return b.SetReadDeadline(time.Now()) }

// A Request is an HTTP request that the rig sends and times, so that the path into the cluster does not count
// towards its latency or timeout. It is the application's data, and never goes into evidence.
type Request struct {
	Method  string        `json:"method"`
	URL     string        `json:"url"`
	Host    string        `json:"host,omitempty"`
	Header  http.Header   `json:"header,omitempty"`
	Body    []byte        `json:"body,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// HTTP2 rules HTTP/1 out. Without it, the rig finds out which of the two the port speaks.
	HTTP2 bool `json:"http2,omitempty"`
	// Limit is how many bytes of the answer's body are read.
	Limit int64 `json:"limit"`
	// Turn is nil for a request that is sent at once.
	Turn *Turn `json:"turn,omitempty"`
}

// A Turn is a request's place in a stream.
type Turn struct {
	Stream string        `json:"stream"`
	Index  int           `json:"index"`
	Every  time.Duration `json:"every"`
}

// An Answer is the application's response to a Request.
type Answer struct {
	// Status is 0 where the connection failed or the request timed out.
	Status  int         `json:"status,omitempty"`
	Header  http.Header `json:"header,omitempty"`
	Body    []byte      `json:"body,omitempty"`
	Trailer http.Header `json:"trailer,omitempty"`
	HTTP2   bool        `json:"http2,omitempty"`
	// Unsent is true where no connection was made, so that the request can have had no effect.
	Unsent bool   `json:"unsent,omitempty"`
	Timing Timing `json:"timing"`
}

// Exchange has the rig send a request, once. An error is always the harness's or the cluster's.
func (c *Client) Exchange(ctx context.Context, request Request) (Answer, error) {
	return call[Answer](ctx, c, PathExchange, request)
}

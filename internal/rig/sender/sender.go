// Package sender sends and times the harness's HTTP requests from inside the cluster.
package sender

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

const pulse = 20 * time.Millisecond

// A Sender gives each request a connection of its own. Go's pools send a request again when a connection
// turns out to be dead or a stream is reset, and an action must never be sent twice.
type Sender struct {
	dial func(ctx context.Context, address string) (net.Conn, error)
	// schedules holds a *rig.Schedule for each stream.
	schedules sync.Map
	// onlyHTTP2 holds a bool for each address whose protocol is known.
	onlyHTTP2 sync.Map
}

// New returns a Sender that connects with dial.
func New(dial func(ctx context.Context, address string) (net.Conn, error)) *Sender {
	return &Sender{dial: dial}
}

// Exchange sends a request at its scheduled time. The application's failures are reported in the answer, so an
// error always means that the rig or the cluster failed.
func (s *Sender) Exchange(ctx context.Context, request rig.Request) (rig.Answer, error) {
	var behind time.Duration
	var err error
	if turn := request.Turn; turn != nil {
		schedule, _ := s.schedules.LoadOrStore(turn.Stream, new(rig.Schedule))
		if behind, err = schedule.(*rig.Schedule).Wait(ctx, *turn); err != nil {
			return rig.Answer{}, err
		}
	}
	var answer rig.Answer
	var dns lookup
	timing := rig.Stopwatch{Check: dns.wait, Pulse: pulse}.Time(ctx, request.Timeout, func(ctx context.Context) {
		answer, err = s.negotiate(dns.trace(ctx), request)
	})
	if isInfrastructure(err) {
		return rig.Answer{}, err
	}
	timing.Stall = max(timing.Stall, behind)
	answer.Timing = timing
	return answer, ctx.Err()
}

func (s *Sender) send(ctx context.Context, request rig.Request) (rig.Answer, error) {
	out, err := http.NewRequestWithContext(ctx, request.Method, request.URL, bytes.NewReader(request.Body))
	if err != nil {
		return rig.Answer{Unsent: true}, err
	}
	out.Host = request.Host
	if request.Header != nil {
		out.Header = request.Header
	}
	conn, err := s.connect(out, request.HTTP2)
	if err != nil {
		return rig.Answer{Unsent: true}, err
	}
	defer func() { _ = conn.Close() }()
	response, err := conn.RoundTrip(out)
	if err != nil {
		return rig.Answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, request.Limit))
	if err != nil {
		return rig.Answer{}, err
	}
	answer := rig.Answer{Status: response.StatusCode, Header: response.Header, Body: body, HTTP2: response.ProtoMajor == 2}
	if int64(len(body)) < request.Limit { // before the body's end, the trailer is still being written
		answer.Trailer = response.Trailer
	}
	return answer, nil
}

// connect accepts any certificate. The dial reaches only the experiment's own pods, whose certificates come from a
// CA that was made in the cluster, or are for a name that exists only in production.
func (s *Sender) connect(request *http.Request, http2 bool) (*http.ClientConn, error) {
	named := url.URL{Host: cmp.Or(request.Host, request.URL.Host)}
	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, address string) (net.Conn, error) { return s.dial(ctx, address) },
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: true, ServerName: named.Hostname()},
		Protocols:              new(http.Protocols),
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 1 << 20,
	}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	return transport.NewClientConn(request.Context(), request.URL.Scheme, Address(request.URL))
}

// Address is a URL's host and port, with the usual port spelt out.
func Address(u *url.URL) string {
	usual := "80"
	if u.Scheme == "https" {
		usual = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usual))
}

// isInfrastructure reports whether cluster DNS did not answer or the rig ran out of sockets. A name that is not
// found is the application's failure, since a headless Service has no records while no pod is ready.
func isInfrastructure(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.EADDRNOTAVAIL || errno == syscall.ENOBUFS
}

// A lookup tracks a request's DNS query, whose delay must not be charged to the application.
type lookup struct{ pending atomic.Pointer[chan struct{}] }

func (l *lookup) trace(ctx context.Context) context.Context {
	answered := make(chan struct{})
	done := sync.OnceFunc(func() { close(answered) })
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart: func(httptrace.DNSStartInfo) { l.pending.Store(&answered) },
		DNSDone:  func(httptrace.DNSDoneInfo) { done() },
	})
}

func (l *lookup) wait(ctx context.Context) {
	if answered := l.pending.Load(); answered != nil {
		select {
		case <-*answered:
		case <-ctx.Done():
		}
	}
}

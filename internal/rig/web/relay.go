package web

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"sync"
)

var requestLine = regexp.MustCompile(`^[A-Z]+ (/|\*|https?://)`)

// Relay passes a connection's calls on one by one, so that a fault can meet each. What is not plain HTTP passes as bytes.
// It returns when the connection is over.
func Relay(callerConn, calleeConn net.Conn, meet func(*Call) *Hit) {
	caller, callee := Peek(callerConn), Peek(calleeConn)
	defer func() { _ = callee.Close() }()
	if !speaksHTTP(caller, callee) {
		splice(caller, callee)
		return
	}
	http2 := bytes.HasPrefix(caller.First(), []byte("PRI "))
	upstream, err := clientOf(callee, http2)
	if err != nil {
		_ = caller.Close()
		return
	}
	// The caller's connection ends with the callee's, so that a pool finds out as it would without us.
	usable, spent := context.WithCancel(context.Background())
	defer spent()
	upstream.SetStateHook(func(c *http.ClientConn) {
		if c.Err() != nil || http2 && c.Available() == 0 {
			spent()
		}
	})
	forward := forwarder(upstream, caller)
	Serve(usable, caller, func(out http.ResponseWriter, r *http.Request) {
		var hit *Hit
		if !strings.HasPrefix(r.URL.Path, "/grpc.health.v1.Health/") {
			call := ReadCall(r)
			hit = meet(call)
			call.Release()
		}
		hit.Serve(out, r, forward)
	})
}

// speaksHTTP waits for either end to speak. Of HTTP's servers, only one of HTTP/2 goes first, with its settings.
func speaksHTTP(caller, callee *Peeked) bool {
	select {
	case <-caller.spoke:
	case <-callee.spoke:
		const settings = 4
		if first := callee.First(); len(first) < 4 || first[0] != 0 || first[3] != settings {
			return false
		}
	}
	return requestLine.Match(caller.First())
}

func splice(caller, callee *Peeked) {
	var both sync.WaitGroup
	for from, to := range map[*Peeked]*Peeked{caller: callee, callee: caller} {
		both.Go(func() {
			_, _ = io.Copy(to, from) // either side may hang up
			_ = to.CloseWrite()
		})
	}
	both.Wait()
	_ = caller.Close()
}

// clientOf never dials again and never repeats a request, as a pool would.
func clientOf(callee net.Conn, http2 bool) (*http.ClientConn, error) {
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return callee, nil },
		Protocols:   new(http.Protocols), DisableCompression: true,
	}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	return transport.NewClientConn(context.Background(), "http", "callee:80")
}

// forwarder adds nothing to a call or its answer, and makes up no answer where the callee gave none.
func forwarder(upstream *http.ClientConn, caller net.Conn) http.HandlerFunc {
	proxy := &httputil.ReverseProxy{
		Transport: upstream, ErrorLog: silent,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "callee", r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				r.Out.Header[name] = r.In.Header[name]
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			if answer.Close {
				answer.Header.Set("Connection", "close")
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	return func(out http.ResponseWriter, r *http.Request) {
		aborted := true
		defer func() {
			// HTTP/2 would reset only this stream, which gRPC takes for a bug and not for a lost connection.
			if aborted && upstream.Err() != nil {
				_ = caller.Close()
			}
		}()
		out.Header()["Content-Type"], out.Header()["Date"] = nil, nil
		_ = http.NewResponseController(out).EnableFullDuplex() // HTTP/2 has it anyway
		proxy.ServeHTTP(out, r)
		aborted = false
	}
}

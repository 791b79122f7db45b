package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shakedown/shakedown/scenarios"
)

func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

// relayTo returns the relay's address, and a place for the fault that meets its next matching call.
func relayTo(t *testing.T, callee string) (string, *atomic.Pointer[Hit]) {
	next := new(atomic.Pointer[Hit])
	return listen(t, func(caller net.Conn) {
		if upstream, err := net.Dial("tcp", callee); err == nil {
			Relay(caller, upstream, func(c *Call) *Hit {
				if hit := next.Load(); hit == nil || !c.Matches(hit.Match) {
					return nil
				}
				return next.Swap(nil)
			})
		}
	}), next
}

func dial(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestAFaultDecidesWhatTheCalleeAndTheCallerGet(t *testing.T) {
	var acted atomic.Int64
	callee := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		acted.Add(1)
		_, _ = io.Copy(w, r.Body)
	}))
	defer callee.Close()
	address, next := relayTo(t, callee.Listener.Addr().String())
	busy, moment := &scenarios.FaultResponse{Status: 429, Headers: map[string]string{"Retry-After": "2"}}, scenarios.Duration(50*time.Millisecond)
	for name, c := range map[string]struct {
		fault scenarios.Fault
		want  string
		acts  int64
	}{
		"respond":          {scenarios.Fault{Respond: busy}, "429 2", 0},
		"forward, respond": {scenarios.Fault{Respond: busy, Forward: true}, "429 2", 1},
		"drop":             {scenarios.Fault{Drop: true}, "lost", 0},
		"forward, drop":    {scenarios.Fault{Drop: true, Forward: true}, "lost", 1},
		"delay":            {scenarios.Fault{Delay: moment, Match: "body.n == 1"}, `200 {"n":1}`, 1},
		"forward, delay":   {scenarios.Fault{Delay: moment, Forward: true}, `200 {"n":1}`, 1},
		"another body":     {scenarios.Fault{Drop: true, Match: "body.n == 2"}, `200 {"n":1}`, 1},
		"a key it has not": {scenarios.Fault{Drop: true, Match: "body.m == 1"}, `200 {"n":1}`, 1},
	} {
		acted.Store(0)
		next.Store(&Hit{Fault: c.fault})
		began, got := time.Now(), "lost"
		if answer, err := http.Post("http://"+address, "", strings.NewReader(`{"n":1}`)); err == nil {
			body, _ := io.ReadAll(answer.Body)
			got = fmt.Sprint(answer.StatusCode, " ", answer.Header.Get("Retry-After"), string(body))
			must(t, answer.Body.Close())
		}
		if got != c.want || acted.Load() != c.acts || time.Since(began) < c.fault.Delay.Std() {
			t.Errorf("%s: want %s with %d calls, got %s with %d after %s", name, c.want, c.acts, got, acted.Load(), time.Since(began))
		}
	}
}

func TestADelayedRequestArrivesAfterItsCallerHasLeft(t *testing.T) {
	arrived := make(chan string, 1)
	callee := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived <- r.URL.Path }))
	defer callee.Close()
	address, next := relayTo(t, callee.Listener.Addr().String())
	// The caller's leaving races with the request's passing on, so one try shows little.
	for range 200 {
		undo := make(chan struct{})
		next.Store(&Hit{Fault: scenarios.Fault{Delay: scenarios.Duration(time.Hour)}, Ended: undo})
		conn := dial(t, address)
		fmt.Fprint(conn, "DELETE /late HTTP/1.1\r\nHost: x\r\n\r\n")
		must(t, conn.Close())
		close(undo)
		select {
		case got := <-arrived:
			if got != "/late" {
				t.Fatalf("got %s", got)
			}
		case <-time.After(time.Minute):
			t.Fatal("the request never arrived")
		}
	}
}

func TestWithNoFaultARelayAddsNothingAndEndsWithItsCallee(t *testing.T) {
	heard := make(chan *http.Request, 1)
	address, _ := relayTo(t, listen(t, func(conn net.Conn) {
		r, _ := http.ReadRequest(bufio.NewReader(conn))
		heard <- r
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>")
		_ = conn.Close()
	}))
	conn := dial(t, address)
	fmt.Fprint(conn, "GET /a%2Fb?x=1;y HTTP/1.1\r\nHost: store\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n")
	if got, err := io.ReadAll(conn); err != nil || strings.Replace(string(got), "Connection: close\r\n", "", 1) != "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>" {
		t.Errorf("the caller got %q, %v", got, err)
	}
	if r := <-heard; fmt.Sprint(r.Host, r.RequestURI, r.Header) != "store/a%2Fb?x=1;ymap[X-Forwarded-For:[192.0.2.1]]" {
		t.Errorf("the callee got %+v", r)
	}
}

func TestWhatIsNotHTTPPassesAsBytes(t *testing.T) {
	const upgrade, upgraded = "GET / HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n", "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"
	for name, c := range map[string]struct{ opening, greeting string }{"the caller first": {}, "the callee first": {"", "220 ready\r\n\r\n"}, "upgraded": {upgrade, upgraded}} {
		skipHead := func(r *bufio.Reader, head string) {
			for line := head; line != "\r\n" && line != ""; {
				line, _ = r.ReadString('\n')
			}
		}
		address, _ := relayTo(t, listen(t, func(conn net.Conn) {
			in := bufio.NewReader(conn)
			skipHead(in, c.opening)
			fmt.Fprint(conn, c.greeting)
			_, _ = io.CopyN(conn, in, 3)
			_ = conn.Close()
		}))
		conn := dial(t, address)
		fmt.Fprint(conn, c.opening)
		in := bufio.NewReader(conn)
		skipHead(in, c.greeting)
		fmt.Fprint(conn, "\x16\x03\x01")
		got := make([]byte, 3)
		if _, err := io.ReadFull(in, got); err != nil || string(got) != "\x16\x03\x01" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestGRPCKeepsItsStatusesAndCanBeGivenOthers(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	hanging := make(chan struct{})
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		word := new(wrapperspb.StringValue)
		switch err := stream.RecvMsg(word); {
		case err != nil || word.Value == "absent":
			return status.Error(codes.NotFound, "no such thing")
		case word.Value == "hang":
			close(hanging)
			<-stream.Context().Done()
		}
		return stream.SendMsg(word)
	}))
	go func() { _ = server.Serve(listener) }()
	address, next := relayTo(t, listener.Addr().String())
	client, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer func() { _ = client.Close() }()
	want := func(word string, code codes.Code) {
		t.Helper()
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errors.New("no answer"))
		defer cancel()
		echo := new(wrapperspb.StringValue)
		if err := client.Invoke(ctx, "/shop.Orders/Place", wrapperspb.String(word), echo); status.Code(err) != code || err == nil && echo.Value != word {
			t.Errorf("%s: want %s, got %q, %v", word, code, echo.Value, err)
		}
	}
	want("tea", codes.OK)
	want("absent", codes.NotFound)
	next.Store(&Hit{Fault: scenarios.Fault{Match: `path.endsWith("/Place")`, Respond: &scenarios.FaultResponse{GRPCStatus: "RESOURCE_EXHAUSTED"}}})
	want("tea", codes.ResourceExhausted)
	want("tea", codes.OK)
	go func() { <-hanging; server.Stop() }()
	want("hang", codes.Unavailable)
}

func TestAMatchLeavesTheBodyOfAnotherCallAlone(t *testing.T) {
	endless, _ := io.Pipe()
	call := ReadCall(httptest.NewRequest(http.MethodPost, "/stream", endless))
	defer call.Release()
	if call.Matches(`path == "/other" && text.contains("x")`) {
		t.Error("it matched")
	}
	whole := ReadCall(httptest.NewRequest(http.MethodPost, "/other", strings.NewReader(`{"x": 1}`)))
	defer whole.Release()
	if !whole.Matches(`has(body.x)`) || !whole.Matches(`path == "/other" && text.contains("x")`) {
		t.Error("the body was not read where it decides")
	}
}

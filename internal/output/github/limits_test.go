package github_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/shakedown/shakedown/internal/output/github"
	"github.com/shakedown/shakedown/internal/output/github/githubtest"
)

var forged = "sha256=" + strings.Repeat("0", 64)

func accepting(t *testing.T) http.Handler {
	t.Helper()
	handler, err := github.NewWebhook(secret, listed, func(context.Context, github.Push) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

func TestStalledRequestsAreDropped(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := github.NewServer(accepting(t))
	server.ReadTimeout /= 10
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()
	const head = " / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n"
	var stalling sync.WaitGroup
	for _, request := range []string{"", "POST" + head, "POST" + head + "\r\n{", "PUT" + head + "\r\n{", "POST" + head + "X-Hub-Signature-256: " + forged + "\r\n\r\n{"} {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		stalling.Go(func() {
			defer func() { _ = conn.Close() }()
			fmt.Fprint(conn, request)
			// This returns only once the server has hung up.
			if answer, _ := io.ReadAll(conn); len(answer) > 0 && !bytes.HasPrefix(answer, []byte("HTTP/1.1 4")) {
				t.Errorf("%q got %q", request, answer)
			}
		})
	}
	stalling.Wait()
}

func TestUnverifiedBodiesShareBoundedMemory(t *testing.T) {
	handler := accepting(t)
	status := func(request *http.Request) int {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, request)
		return answer.Code
	}
	padded := func(size int) *http.Request {
		return githubtest.Request(t, "/", secret, "push", []byte(payload("refs/heads/main")+strings.Repeat(" ", size)))
	}
	var stalling sync.WaitGroup
	var senders []*io.PipeWriter
	for range 3 {
		body, sender := io.Pipe()
		senders = append(senders, sender)
		stalling.Go(func() { status(with(httptest.NewRequest(http.MethodPost, "/", body), "X-Hub-Signature-256", forged)) })
		_, _ = sender.Write(make([]byte, 21<<20))
	}
	if large, small := status(padded(2<<20)), status(padded(0)); large != http.StatusServiceUnavailable || small != http.StatusAccepted {
		t.Errorf("with 63 MiB stalled, want 503 for a large push and 202 for a small one, got %d and %d", large, small)
	}
	for _, sender := range senders {
		_ = sender.Close()
	}
	stalling.Wait()
	if got := status(padded(2 << 20)); got != http.StatusAccepted {
		t.Errorf("once they are gone, want 202, got %d", got)
	}
}

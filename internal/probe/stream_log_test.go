package probe

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/field"
	"github.com/shakedown/shakedown/scenarios"
)

type oneServer struct {
	Namespace
	address string
}

func (o oneServer) Dial(context.Context, string) (net.Conn, error) { return net.Dial("tcp", o.address) }

func TestAStreamSaysOnceWhyItsRequestsFail(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var log strings.Builder
	prober := New(oneServer{address: server.Listener.Addr().String()})
	prober.Log = &log
	stream := scenarios.Probe{
		HTTP: &scenarios.HTTPProbe{Method: http.MethodGet, URL: "http://web/"}, OK: "status == 202",
		Timeout: scenarios.Duration(time.Minute), Repeat: &scenarios.Repeat{Count: 3},
	}
	if err := prober.Stream(t.Context(), stream, NewScope(nil, Memory{}), func(field.Set, Count) {}); err != nil {
		t.Fatal(err)
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "want status == 202, got status 404") {
		t.Errorf("got %q", got)
	}
}

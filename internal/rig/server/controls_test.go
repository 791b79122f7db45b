//go:build linux

package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

func wantAllChanged(t *testing.T, c *rig.Client, echo string) {
	t.Helper()
	ctx := t.Context()
	_, status := c.Status(ctx)
	_, restore := c.Link(ctx, rig.LinkRequest{Verb: rig.Restore, ID: "f"})
	_, release := c.Release(ctx, "g")
	_, dial := c.Dial(ctx, echo)
	for _, err := range []error{status, restore, release, dial} {
		if finding, _ := verdict.AsFinding(err); finding.Code != verdict.TargetChanged {
			t.Errorf("want target_changed, got %v", err)
		}
	}
}

func TestARestartedRigIsAnotherTarget(t *testing.T) {
	b := newBench(t)
	b.fault(b.Client, rig.Inject)
	b.stop()
	b.start()
	eventually(t, "the client to dial again", func() bool {
		_, err := b.Status(t.Context())
		_, found := verdict.AsFinding(err)
		return found
	})
	wantAllChanged(t, b.Client, b.echo)
}

func TestTheControlsNeedTheTokenAndNotItsHash(t *testing.T) {
	b := newBench(t)
	b.fault(b.Client, rig.Inject)
	stranger := b.client("shop-uid", rig.HashToken(token))
	if wantAllChanged(t, stranger, b.echo); !b.fault(b.Client, rig.Read).Down {
		t.Fatal("a stranger restored the fault")
	}
}

func TestEverythingSharesOneConnectionWhichIsDialledAgain(t *testing.T) {
	b := newBench(t)
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			conn, err := b.Dial(t.Context(), b.echo)
			if err == nil {
				err = errors.Join(echoes(conn, "side by side"), conn.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	if all.Wait(); b.dials.Load() != 1 {
		t.Fatalf("want one connection, got %d", b.dials.Load())
	}
	must(t, (*b.wire.Load()).Close())
	eventually(t, "a new connection", func() bool {
		_, err := b.Status(t.Context())
		return err == nil
	})
}

func TestATunnelOutlivesItsDialAndDeliversTheEndOfAnAnswer(t *testing.T) {
	b := newBench(t)
	want := strings.Repeat("x", 1<<20)
	listener := b.serve(func(conn net.Conn) { _, _ = io.WriteString(conn, want) })
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := b.Dial(ctx, listener.Addr().String())
	cancel()
	must(t, err)
	b.payments(b.Client) // an unread tunnel does not hold up the controls
	if got, err := io.ReadAll(conn); err != nil || string(got) != want {
		t.Fatalf("got %d of %d bytes, %v", len(got), len(want), err)
	}
	must(t, listener.Close())
	if _, err := b.Dial(t.Context(), listener.Addr().String()); !errors.Is(err, rig.ErrUnreachable) {
		t.Fatalf("want ErrUnreachable, got %v", err)
	}
}

func TestABrokenTunnelIsNotTheEndOfAnAnswer(t *testing.T) {
	b := newBench(t)
	conn, err := b.Dial(t.Context(), b.echo)
	must(t, err)
	must(t, echoes(conn, "the first half"))
	must(t, (*b.wire.Load()).Close())
	if _, err := io.ReadAll(conn); err == nil {
		t.Fatal("the answer seemed whole")
	}
}

func TestTheRigMakesAnExchange(t *testing.T) {
	b := newBench(t)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Paid", "yes")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body)
	}))
	defer app.Close()
	answer, err := b.Exchange(t.Context(), rig.Request{
		Method: "POST", URL: app.URL, Body: []byte(`{"ok":true}`), Timeout: time.Minute, Limit: 5,
		Turn: &rig.Turn{Stream: "s", Every: time.Second},
	})
	if err != nil || answer.Status != 201 || answer.Header.Get("X-Paid") != "yes" || string(answer.Body) != `{"ok"` {
		t.Fatalf("got %+v, %v", answer, err)
	}
}

func TestTheTunnelReachesOnlyItsOwnNamespace(t *testing.T) {
	b := newBench(t)
	neighbour := b.enrolled("other", "theirs", nil)
	for _, address := range []string{*b.controls.Load(), b.echo} {
		if _, err := neighbour.Dial(t.Context(), address); err == nil || !strings.Contains(err.Error(), errOffLimits.Error()) {
			t.Errorf("want %s refused, got %v", address, err)
		}
	}
}

func TestNamesStayInTheNamespace(t *testing.T) {
	const api = "api.ns.svc.cluster.local."
	for host, want := range map[string]string{
		"api": api, "API.ns": api, "api.ns.svc": api, "api.ns.svc.cluster.local": api, api: api,
		"db-0.db":   "db-0.db.ns.svc.cluster.local.",
		"api.other": "api.other.ns.svc.cluster.local.",
		"localhost": "localhost.ns.svc.cluster.local.",

		"api.other.svc.cluster.local": "",
	} {
		if got, err := qualify(host, "ns.svc.cluster.local"); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: want %q, got %q, %v", host, want, got, err)
		}
	}
}

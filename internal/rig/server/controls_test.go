package server

import (
	"context"
	"errors"
	"io"
	"net"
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
	_, restore := c.Link(ctx, rig.LinkRequest{Verb: rig.Restore, ID: "f", Link: "echo"})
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
	b.inject("f", nil)
	b.stop()
	b.start(nil)
	eventually(t, "the client to dial again", func() bool {
		_, err := b.Status(t.Context())
		_, found := verdict.AsFinding(err)
		return found
	})
	wantAllChanged(t, b.Client, b.echo)
}

func TestTheControlsNeedTheTokenAndNotItsHash(t *testing.T) {
	b := newBench(t)
	b.inject("f", nil)
	stranger := rig.NewClient(b.dialControls, rig.HashToken(token), b.Instance())
	defer stranger.Close()
	if wantAllChanged(t, stranger, b.echo); !b.read("f").Down {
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
				_, err = exchange(conn, "side by side")
				err = errors.Join(err, conn.Close())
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
	listener, err := net.Listen("tcp", loopback+":0")
	must(t, err)
	want := strings.Repeat("x", 1<<20)
	go func() {
		_ = accept(func(conn *net.TCPConn) {
			_, _ = io.WriteString(conn, want)
			_ = conn.Close()
		})(listener)
	}()
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := b.Dial(ctx, listener.Addr().String())
	cancel()
	must(t, err)
	b.status() // an unread tunnel does not hold up the controls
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
	b.echoes(conn, "the first half")
	must(t, (*b.wire.Load()).Close())
	if _, err := io.ReadAll(conn); err == nil {
		t.Fatal("the answer seemed whole")
	}
}

func TestTheRigMakesAnExchange(t *testing.T) {
	b := newBench(t)
	answer, err := b.Exchange(t.Context(), rig.Request{
		Method: "POST", URL: "http://" + b.address(witnessPort), Body: []byte("pay"), Timeout: time.Minute, Limit: 5,
		Turn: &rig.Turn{Stream: "s", Every: time.Second},
	})
	if err != nil || answer.Status != 201 || answer.Header.Get("X-Paid") != "yes" || string(answer.Body) != `{"ok"` || b.payments().Calls != 1 {
		t.Fatalf("got %+v, %v", answer, err)
	}
}

func TestTheTunnelRefusesTheRigsLoopback(t *testing.T) {
	b := newBench(t)
	b.stop()
	b.start(PodNetwork("ns.svc.cluster.local").Tunnel)
	b.pin()
	for _, port := range []int{rig.ControlPort, echoLink} {
		if _, err := b.Dial(t.Context(), b.address(port)); err == nil || !strings.Contains(err.Error(), errOffLimits.Error()) {
			t.Errorf("want port %d refused, got %v", port, err)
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

		"api.other.svc.cluster.local": "", "shakedown-link-1": "", "shakedown-link-1.ns.svc": "",
	} {
		if got, err := namespace("ns.svc.cluster.local").qualify(host); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: want %q, got %q, %v", host, want, got, err)
		}
	}
}

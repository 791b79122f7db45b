package server

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

func TestOnlyTheConnectionsThatAToxicChoseCount(t *testing.T) {
	b := newBench(t)
	const each = 40
	var conns []*net.TCPConn
	for range each {
		conns = append(conns, b.connect(echoLink))
	}
	half := newToxic("reset_peer", nil)
	half.Toxicity = 0.5
	b.inject("f", half)
	// Toxiproxy rolls a toxic again when its neighbour comes and goes.
	b.inject("neighbour", newToxic("noop", nil))
	b.restore("neighbour")
	for range each {
		conns = append(conns, b.dialEcho())
	}
	var want rig.Impact
	for _, conn := range conns {
		if _, err := exchange(conn, "x"); err != nil {
			want.Hit, want.Bytes = want.Hit+1, want.Bytes+1
		} else {
			want.Spared++
		}
	}
	if got := b.restore("f").Impact; got != want || want.Hit == 0 || want.Spared == 0 {
		t.Fatalf("the clients saw %+v, and the rig reports %+v", want, got)
	}
}

func TestBytesThatPassAToxicUnharmedProveNothing(t *testing.T) {
	t.Parallel()
	sparing := newToxic("latency", map[string]int64{"latency": 600_000})
	sparing.Toxicity = 1e-30
	for name, harmless := range map[string]*rig.Toxic{
		"a toxicity that spares all":  sparing,
		"a limit that is not reached": newToxic("limit_data", map[string]int64{"bytes": 1000}),
		"slices larger than the data": newToxic("slicer", map[string]int64{"average_size": 1000}),
		"a rate far above the data":   newToxic("bandwidth", map[string]int64{"rate": 1000}),
		"a close that never comes":    newToxic("slow_close", map[string]int64{"delay": 1000}),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.inject("f", harmless)
			b.echoes(b.connect(echoLink), "unharmed")
			if got := b.restore("f"); got.Hit != 0 || got.Bytes != 0 {
				t.Fatalf("want nothing hit, got %+v", got.Impact)
			}
		})
	}
}

func TestAChunkThatJitterHoldsUpCounts(t *testing.T) {
	b := newBench(t)
	b.inject("f", newToxic("latency", map[string]int64{"jitter": 2000}))
	for range 40 {
		b.send(b.dialEcho(), "x")
	}
	eventually(t, "a delayed chunk", func() bool { return b.read("f").Hit > 0 })
}

func TestRemovingABlackHoleCountsTheClientsThatItFrees(t *testing.T) {
	t.Parallel()
	ask := func(b *bench) *net.TCPConn {
		conn, before := b.dialEcho(), b.read("f").Hit
		b.send(conn, "request")
		eventually(b.T, "the bytes to be swallowed", func() bool { return b.read("f").Hit > before })
		return conn
	}
	for name, c := range map[string]struct {
		client func(*bench)
		freed  int64
	}{
		"idle":       {func(*bench) {}, 0},
		"no timeout": {func(b *bench) { ask(b); ask(b) }, 2},
		"closes an idle connection": {func(b *bench) {
			must(b.T, b.dialEcho().Close())
			ask(b)
		}, 1},
		"gives up and dials again": {func(b *bench) {
			must(b.T, ask(b).Close())
			eventually(b.T, "the close", func() bool { return b.read("f").GaveUp == 1 })
			ask(b)
		}, 0},
		"cancels an HTTP/2 stream": {func(b *bench) {
			b.send(ask(b), "\x00\x00\x04\x03\x00\x00\x00\x00\x01\x00\x00\x00\x08")
			eventually(b.T, "the cancellation", func() bool { return b.read("f").GaveUp == 1 })
		}, 0},
	} {
		for _, direction := range []string{"upstream", "downstream"} {
			t.Run(name+" "+direction, func(t *testing.T) {
				b := newBench(t)
				b.connect(echoLink)
				hole := newToxic("timeout", nil)
				hole.Stream = direction
				b.inject("f", hole)
				c.client(b)
				for range 2 {
					if got := b.restore("f").Freed; got != c.freed {
						t.Fatalf("want %d freed, got %d", c.freed, got)
					}
				}
			})
		}
	}
}

func TestABlackHoleSwallowsTheServersClose(t *testing.T) {
	t.Parallel()
	for _, direction := range []string{"upstream", "downstream"} {
		t.Run(direction, func(t *testing.T) {
			t.Parallel()
			listen := func() *net.TCPListener {
				listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
				must(t, err)
				t.Cleanup(func() { _ = listener.Close() })
				return listener
			}
			front, back := listen(), listen()
			l := newLink(rig.Link{Upstream: back.Addr().String()}, new(callers))
			go func() { _ = accept(l.connect)(front) }()
			hole, err := l.addToxic(rig.Toxic{Name: "hole", Type: "timeout", Stream: direction, Toxicity: 1})
			must(t, err)
			client, err := dialUpstream(front.Addr().String())
			must(t, err)
			defer reset(client)
			server, err := back.Accept()
			must(t, err)
			sender := map[string]net.Conn{"upstream": client, "downstream": server}[direction]
			_, err = io.WriteString(sender, "swallowed")
			must(t, err)
			eventually(t, "the bytes to be swallowed", func() bool { return l.impactOf(hole).Hit == 1 })

			must(t, errors.Join(server.Close(), client.SetReadDeadline(time.Now().Add(delay))))
			if _, err := io.ReadAll(client); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("want silence, got %v", err)
			}
			must(t, errors.Join(l.removeToxic(hole), client.SetReadDeadline(time.Now().Add(time.Minute))))
			if _, err := io.ReadAll(client); err != nil || l.impactOf(hole).Freed != 1 {
				t.Fatalf("want the client freed by the removal, got %v and %+v", err, l.impactOf(hole))
			}
		})
	}
}

// dialEcho returns a connection that has carried nothing yet.
func (b *bench) dialEcho() *net.TCPConn {
	b.Helper()
	conn, err := dialUpstream(b.address(echoLink))
	must(b.T, err)
	b.Cleanup(func() { _ = conn.Close() })
	must(b.T, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func (b *bench) send(conn net.Conn, text string) {
	b.Helper()
	_, err := io.WriteString(conn, text)
	must(b.T, err)
}

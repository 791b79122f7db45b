package proxy

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/rig"
)

func TestOnlyTheConnectionsThatAToxicChoseCount(t *testing.T) {
	b := newBench(t)
	const each = 40
	var conns []*net.TCPConn
	for range each {
		conns = append(conns, b.connect(onLink))
	}
	half := newToxic("reset_peer", nil)
	half.Toxicity = 0.5
	b.inject("f", half)
	// Toxiproxy rolls a toxic again when its neighbour comes and goes.
	b.inject("neighbour", newToxic("noop", nil))
	b.restore("neighbour")
	for range each {
		conns = append(conns, b.dialEcho(onLink))
	}
	var want rig.Impact
	for _, conn := range conns {
		if _, err := roundTrip(conn, "x"); err != nil {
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
			b.echoes(b.connect(onLink), "unharmed")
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
		b.send(b.dialEcho(onLink), "x")
	}
	eventually(t, "a delayed chunk", func() bool { return b.read("f").Hit > 0 })
}

func TestRemovingABlackHoleCountsTheClientsThatItFrees(t *testing.T) {
	t.Parallel()
	ask := func(b *bench) *net.TCPConn {
		conn, before := b.dialEcho(onLink), b.read("f").Hit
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
			must(b.T, b.dialEcho(onLink).Close())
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
				b.connect(onLink)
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
			b := newBench(t)
			hole := newToxic("timeout", nil)
			hole.Stream = direction
			b.inject("f", hole)
			caller, callee := b.open(onLink)
			b.send(map[string]net.Conn{"upstream": caller, "downstream": callee}[direction], "swallowed")
			eventually(t, "the bytes to be swallowed", func() bool { return b.read("f").Hit == 1 })

			must(t, callee.Close())
			b.staysSilent(caller)
			if fault := b.restore("f"); fault.Freed != 1 {
				t.Fatalf("want the client freed by the removal, got %+v", fault)
			}
			b.ends(caller, "", nil)
		})
	}
}

func TestUpkeepProvesNothingUnlessItKeepsANewConnectionFromUse(t *testing.T) {
	t.Parallel()
	late, cutting := newToxic("latency", map[string]int64{"latency": 1}), newToxic("reset_peer", nil)
	for name, c := range map[string]struct {
		toxic     *rig.Toxic
		fresh     bool
		request   string
		exchanges int64
	}{
		"a late ping":                     {late, false, ping, 0},
		"a late ping on a new connection": {late, true, ping, 0},
		"a cut ping":                      {cutting, false, ping, 0},
		"a cut ping on a new connection":  {cutting, true, ping, 1},
		"late work":                       {late, false, get, 1},
		"late work in a pipeline":         {late, false, get + ping + set, 2},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			caller, callee := b.open(onLink)
			if b.inject("f", c.toxic); c.fresh {
				caller, callee = b.open(onLink)
			}
			b.pass(caller, callee, c.request)
			answers := strings.Repeat(ok, strings.Count(c.request, "*"))
			b.send(callee, answers)
			_, _ = io.ReadFull(caller, make([]byte, len(answers))) // they arrive, or are cut
			if fault, record := b.restore("f"), b.Traffic(); fault.Hit != 1 || fault.Exchanges != c.exchanges || int64(record.Met["f"]) != c.exchanges {
				t.Fatalf("want %d exchanges met, got %+v and %+v", c.exchanges, fault, record)
			}
		})
	}
}

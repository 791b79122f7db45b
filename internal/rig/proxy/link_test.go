package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig"
)

// delay is only ever a lower bound, so a busy machine cannot fail these tests.
const delay = 300 * time.Millisecond

func slowEcho(text string) func(*bench, *net.TCPConn) {
	return func(b *bench, conn *net.TCPConn) {
		began := time.Now()
		if b.echoes(conn, text); time.Since(began) < delay {
			b.Fatalf("the echo took only %s", time.Since(began))
		}
	}
}

func cutAfter(want string, reason error) func(*bench, *net.TCPConn) {
	return func(b *bench, conn *net.TCPConn) {
		if got, err := roundTrip(conn, "0123456789"); got != want || !errors.Is(err, reason) {
			b.Fatalf("want %q and %v, got %q and %v", want, reason, got, err)
		}
	}
}

func TestEachToxicActsOnAnOpenConnection(t *testing.T) {
	t.Parallel()
	effects := map[string]struct {
		attributes map[string]int64
		shows      func(*bench, *net.TCPConn)
	}{
		"noop":       {nil, func(b *bench, conn *net.TCPConn) { b.echoes(conn, "unharmed") }},
		"latency":    {map[string]int64{"latency": 350, "jitter": 50}, slowEcho("late")},
		"bandwidth":  {map[string]int64{"rate": 10}, slowEcho(strings.Repeat("x", 4000))},
		"slicer":     {map[string]int64{"average_size": 1, "delay": 100_000}, slowEcho("sliced")},
		"limit_data": {map[string]int64{"bytes": 4}, cutAfter("0123", io.ErrUnexpectedEOF)},
		"reset_peer": {nil, cutAfter("", syscall.ECONNRESET)},
		"timeout": {nil, func(b *bench, conn *net.TCPConn) {
			must(b.T, conn.SetReadDeadline(time.Now().Add(delay)))
			cutAfter("", os.ErrDeadlineExceeded)(b, conn)
		}},
		"slow_close": {map[string]int64{"delay": 300}, func(b *bench, conn *net.TCPConn) {
			b.echoes(conn, "bye")
			began := time.Now()
			must(b.T, conn.CloseWrite())
			if _, err := io.ReadAll(conn); err != nil || time.Since(began) < delay {
				b.Fatalf("closed after %s with %v", time.Since(began), err)
			}
		}},
	}
	for kind := range toxics.ToxicRegistry {
		t.Run(kind, func(t *testing.T) {
			b := newBench(t)
			effect, ok := effects[kind]
			if !ok {
				t.Fatal("this toxic has no test")
			}
			conn, bystander := b.connect(onLink), b.connect(offLink)
			asked := newToxic(kind, effect.attributes)
			if kind == "slow_close" {
				asked.Stream = "upstream" // the client is the one that closes
			}
			if fault := b.inject("f", asked); fault.Hit != 0 || len(fault.Toxics) != 1 {
				t.Fatalf("want one toxic that has met no bytes, got %+v", fault)
			}
			b.echoes(bystander, "another caller")
			effect.shows(b, conn)
			if fault := b.read("f"); (fault.Hit == 1) == (kind == "noop") {
				t.Fatalf("want one connection hit, unless the toxic does nothing; got %+v", fault)
			}
			if fault := b.restore("f"); len(fault.Toxics) != 0 {
				t.Fatalf("left behind: %+v", fault.Toxics)
			}
			b.connect(onLink)
		})
	}
}

func TestOnlyBytesThatMeetTheToxicCount(t *testing.T) {
	b := newBench(t)
	conn := b.connect(onLink)
	up, down := newToxic("timeout", nil), newToxic("latency", map[string]int64{"latency": 1})
	up.Stream = "upstream"
	b.inject("up", up)
	b.inject("down", down)
	b.connect(offLink)
	b.send(conn, "dropped")
	eventually(t, "the upstream bytes", func() bool { return b.read("up").Bytes == int64(len("dropped")) })
	if fault := b.restore("down"); fault.Bytes != 0 {
		t.Fatalf("nothing went downstream, but %d bytes were counted", fault.Bytes)
	}
	b.restore("up")
	if b.connect(onLink); b.read("up").Bytes != int64(len("dropped")) {
		t.Fatal("bytes were counted after the restoration")
	}
}

func TestDownCutsAndTurnsAway(t *testing.T) {
	b := newBench(t)
	conn := b.connect(onLink)
	if fault := b.inject("f", nil); !fault.Down || fault.Cut != 1 || fault.Refused != 0 {
		t.Fatalf("want one connection cut, got %+v", fault)
	}
	if _, err := roundTrip(conn, "x"); err == nil {
		t.Fatal("the open connection survived")
	}
	if b.Admit(onLink) || !b.Admit(offLink) {
		t.Fatal("want only the link's connections refused")
	}
	// This one was admitted just before the link went down.
	if _, err := roundTrip(b.dialEcho(onLink), "x"); err == nil {
		t.Fatal("a new connection was served")
	}
	if fault := b.restore("f"); fault.Down || fault.Refused != 2 {
		t.Fatalf("want two connections turned away, got %+v", fault)
	}
	b.connect(onLink)
}

func TestAForeignToxicIsUntouched(t *testing.T) {
	b := newBench(t)
	foreign := b.inject("theirs", newToxic("latency", map[string]int64{"latency": 1})).Toxics
	b.inject("twin", newToxic("latency", nil))
	b.restore("twin")
	b.inject("ours", newToxic("noop", nil))
	if left := b.restore("ours").Toxics; len(left) != 1 || !reflect.DeepEqual(left, foreign) {
		t.Fatalf("want %+v, got %+v", foreign, left)
	}
}

func TestAFaultLandsOnceAndNeverAfterItsRestoration(t *testing.T) {
	b := newBench(t)
	b.inject("twice", nil)
	b.inject("twice", nil)
	b.restore("twice")
	b.restore("twice")
	b.restore("late")
	for _, id := range []string{"twice", "late"} {
		b.request(rig.LinkRequest{Verb: rig.Inject, ID: id, Down: true}, rig.Restored)
	}
	b.connect(onLink)
}

func TestALeaseEndsOnlyTheFaultThatIsNotRenewed(t *testing.T) {
	b := newBench(t)
	const lease = 3 * time.Second
	b.request(rig.LinkRequest{Verb: rig.Inject, ID: "kept", Toxic: newToxic("noop", nil), Lease: lease}, rig.Applied)
	dropped := rig.LinkRequest{Verb: rig.Inject, ID: "dropped", Toxic: newToxic("timeout", nil), Lease: lease + delay}
	b.request(dropped, rig.Applied)
	eventually(t, "the lapse", func() bool {
		b.request(rig.LinkRequest{Verb: rig.Renew, ID: "kept"}, rig.Applied)
		return b.read("dropped").State == rig.Lapsed
	})
	for _, dropped.Verb = range []rig.Verb{rig.Renew, rig.Inject, rig.Restore} {
		if fault := b.request(dropped, rig.Lapsed); len(fault.Toxics) != 1 {
			t.Fatalf("after %s: %+v", dropped.Verb, fault.Toxics)
		}
	}
	b.connect(onLink)
}

func TestBadToxicsAreRefused(t *testing.T) {
	b := newBench(t)
	for reason, bad := range map[string]*rig.Toxic{
		`unknown latency attribute "jiter"; choose from latency, jitter`: newToxic("latency", map[string]int64{"jiter": 1}),
		`unknown toxic "lag"`:  newToxic("lag", nil),
		"from 0 to 2147483647": newToxic("bandwidth", map[string]int64{"rate": -1}),
		"average_size":         newToxic("slicer", nil),
		"toxicity":             {Name: "n", Type: "noop", Stream: "upstream"},
		"stream":               {Name: "n", Type: "noop", Stream: "sideways", Toxicity: 1},
		"toxic or down":        nil,
	} {
		_, err := b.Fault(rig.LinkRequest{Verb: rig.Inject, ID: "f", Links: []network.Link{link}, Toxic: bad})
		if problem, ok := errors.AsType[*rig.Problem](err); !ok || problem.Kind != rig.Invalid || !strings.Contains(problem.Detail, reason) {
			t.Errorf("want a refusal with %q, got %v", reason, err)
		}
	}
	if fault := b.read("f"); fault.State != rig.Unknown || len(fault.Toxics) != 0 {
		t.Fatalf("a refused toxic left %+v", fault)
	}
}

func TestARemovalDoesNotWaitForAStalledReceiver(t *testing.T) {
	b := newBench(t)
	conn := b.connect(onLink)
	b.inject("f", newToxic("latency", map[string]int64{"latency": 1}))
	// A client that never reads blocks the toxic in a send, where Toxiproxy cannot interrupt it.
	go func() {
		for flood := make([]byte, 1<<20); ; {
			if _, err := conn.Write(flood); err != nil {
				return
			}
		}
	}()
	var last int64
	eventually(t, "the chain to fill up", func() bool {
		time.Sleep(delay)
		before := last
		last = b.read("f").Bytes
		return last == before && last > 0
	})
	b.restore("f")

	// With Toxiproxy's own writer, a receiver that dies now would deadlock the proxy for good.
	b.reset(conn)
	b.carried.Wait()
	b.connect(onLink)
}

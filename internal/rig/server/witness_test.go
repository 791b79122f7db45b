package server

import (
	"context"
	"io"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

func TestAWitnessCountsCallsAndAnswersAsConfigured(t *testing.T) {
	b := newBench(t)
	answer, err := http.Get("http://" + b.address(witnessPort))
	must(t, err)
	body, _ := io.ReadAll(answer.Body)
	_ = answer.Body.Close()
	if h := answer.Header; answer.StatusCode != 201 || h.Get("X-Paid") != "yes" || h.Get("Content-Type") != "application/json" || string(body) != `{"ok":true}` {
		t.Fatalf("got %d %v %s", answer.StatusCode, h, body)
	}
	began := time.Now()
	if status := b.call(t.Context(), otherWitnessPort, "letter"); status != 200 || time.Since(began) < delay {
		t.Fatalf("got %d after %s", status, time.Since(began))
	}
	b.call(t.Context(), otherWitnessPort, "another letter to the same path")
	want := rig.Tally{Calls: 2, Duplicates: 1, Callers: map[string]int{loopback: 2}}
	if got := b.status().Witnesses["mail"]; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func (b *bench) payments() rig.Tally { return b.status().Witnesses["payments"] }

func TestCountsStayExactAfterManyLargeCalls(t *testing.T) {
	b := newBench(t)
	const count = 40
	for n := range count {
		b.call(t.Context(), witnessPort, strings.Repeat("x", 1<<20)+strconv.Itoa(n%(count-1)))
	}
	if got := b.payments(); got.Calls != count || got.Duplicates != 1 || got.Unidentified != nil {
		t.Fatalf("got %+v", got)
	}
}

func TestAPassCountsFromZeroOnce(t *testing.T) {
	b := newBench(t)
	for _, pass := range []string{"baseline", "fault"} {
		must(t, b.Recount(t.Context(), pass))
		b.call(t.Context(), witnessPort, "pay")
		must(t, b.Recount(t.Context(), "baseline"))
		b.pin() // as the successor of a crashed worker does
		if got := b.payments(); got.Calls != 1 || got.Duplicates != 0 {
			t.Fatalf("%s: got %+v", pass, got)
		}
	}
}

// halfCall sends a call whose body, "half paid", stops after its first word.
func (b *bench) halfCall(port int) net.Conn {
	conn, err := net.Dial("tcp", b.address(port))
	must(b.T, err)
	b.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "POST /pay HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf")
	must(b.T, err)
	return conn
}

func TestACallCountsWhileItIsStillArriving(t *testing.T) {
	b := newBench(t)
	b.call(t.Context(), witnessPort, "half paid")
	conn := b.halfCall(witnessPort)
	eventually(t, "the call to be seen arriving", func() bool { return b.payments().Arriving == 1 })
	if got := b.payments(); got.Calls != 2 || got.Duplicates != 0 {
		t.Fatalf("got %+v", got)
	}
	_, err := io.WriteString(conn, " paid")
	must(t, err)
	eventually(t, "the duplicate", func() bool { got := b.payments(); return got.Duplicates == 1 && got.Arriving == 0 })

	b.call(t.Context(), otherWitnessPort, "")
	b.halfCall(otherWitnessPort)
	eventually(t, "a duplicate that needs no body", func() bool { return b.status().Witnesses["mail"].Duplicates == 1 })
}

func TestACallThatIsCutShortStillCounts(t *testing.T) {
	b := newBench(t)
	must(t, b.halfCall(witnessPort).Close())
	eventually(t, "the call to end", func() bool { return b.payments().Unidentified != nil })
	if got := b.payments(); got.Calls != 1 || got.Arriving != 0 || *got.Unidentified != (rig.Unidentified{Call: 1, Reason: "its body was cut short"}) {
		t.Fatalf("got %+v, %+v", got, got.Unidentified)
	}
}

func TestACallCountsWhenItsAnswerIsLost(t *testing.T) {
	b := newBench(t)
	_, err := b.Link(t.Context(), rig.LinkRequest{Verb: rig.Inject, ID: "f", Link: "target", Toxic: newToxic("limit_data", nil)})
	must(t, err)
	if status := b.call(t.Context(), witnessLink, "pay"); status != 0 || b.payments().Calls != 1 {
		t.Fatalf("want one call and no answer, got %d calls and status %d", b.payments().Calls, status)
	}
}

func TestAGateHoldsTheNthCallFromItsArming(t *testing.T) {
	b := newBench(t)
	ctx := t.Context()
	b.call(ctx, witnessLink, "before")
	must(t, b.Arm(ctx, "g", "payments", 2))
	b.call(ctx, otherWitnessPort, "another witness")
	b.call(ctx, witnessLink, "first")
	must(t, b.Arm(ctx, "g", "payments", 2))
	answered := make(chan int)
	go func() { answered <- b.call(ctx, witnessLink, "second") }()

	gate, err := b.Await(ctx, "g")
	if err != nil || gate != (rig.Gate{Reached: true, Holding: true, Caller: loopback}) {
		t.Fatalf("got %+v, %v", gate, err)
	}
	if b.call(ctx, witnessLink, "third") != 201 || !b.status().Holding || b.payments().Calls != 4 {
		t.Fatalf("want the gate to hold one call, and count it, got %+v", b.status())
	}
	select {
	case <-answered:
		t.Fatal("the held call was answered")
	default:
	}
	for range 2 {
		if gate, err = b.Release(ctx, "g"); err != nil || !gate.Held || gate.Holding {
			t.Fatalf("got %+v, %v", gate, err)
		}
	}
	if status := <-answered; status != 201 {
		t.Fatalf("the released call got %d", status)
	}
}

func TestAGateKnowsThatItsCallerLeft(t *testing.T) {
	b := newBench(t)
	must(t, b.Arm(t.Context(), "g", "payments", 1))
	caller, hangUp := context.WithCancel(t.Context())
	go b.call(caller, witnessLink, "impatient")
	_, err := b.Await(t.Context(), "g")
	hangUp()
	must(t, err)
	eventually(t, "the hang-up", func() bool { return !b.status().Holding })
	if gate, err := b.Release(t.Context(), "g"); err != nil || !gate.Reached || gate.Held {
		t.Fatalf("got %+v, %v", gate, err)
	}
}

func TestAGateThatWasReleasedFirstHoldsNothing(t *testing.T) {
	b := newBench(t)
	_, err := b.Release(t.Context(), "g")
	must(t, err)
	must(t, b.Arm(t.Context(), "g", "payments", 1))
	b.call(t.Context(), witnessPort, "free")
	if gate, err := b.Await(t.Context(), "g"); err != nil || gate != (rig.Gate{Released: true}) {
		t.Fatalf("got %+v, %v", gate, err)
	}
	if b.Arm(t.Context(), "h", "absent", 1) == nil || b.Arm(t.Context(), "h", "payments", 0) == nil {
		t.Fatal("a gate that no call can reach was armed")
	}
}

package proxy

import (
	"bufio"
	"context"
	"net/http"
	"testing"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/witness"
)

func (b *bench) startWitness(name string) *witness.Witness {
	w, err := witness.Start(b.Context(), rig.Witness{Name: name, Identity: "text", Status: 201})
	must(b.T, err)
	return w
}

// call posts to a witness through the proxy. The channel gives the status, or 0 if there was no answer.
func (b *bench) call(ctx context.Context, w *witness.Witness) <-chan int {
	route := network.Route{Caller: worker, Witness: w.Name}
	caller, callee := b.open(route)
	w.Serve(&witness.Conn{Conn: callee, Hold: func(ctx context.Context) { b.HoldCall(ctx, b.connection(route)) }})
	context.AfterFunc(ctx, func() { _ = caller.Close() })
	b.send(caller, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\npay")
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if answer, err := http.ReadResponse(bufio.NewReader(caller), nil); err == nil {
			_ = answer.Body.Close()
			status <- answer.StatusCode
		}
	}()
	return status
}

func TestACallCountsWhenItsAnswerIsLost(t *testing.T) {
	b := newBench(t)
	payments := b.startWitness("payments")
	_, err := b.Fault(rig.LinkRequest{Verb: rig.Inject, ID: "f", Link: network.Link{From: link.From, Witness: "payments"}, Toxic: newToxic("limit_data", nil)})
	must(t, err)
	if status := <-b.call(t.Context(), payments); status != 0 || payments.Tally().Calls != 1 {
		t.Fatalf("want one call and no answer, got %d calls and status %d", payments.Tally().Calls, status)
	}
}

func TestAGateHoldsTheNthCallFromItsArming(t *testing.T) {
	b := newBench(t)
	ctx, payments := t.Context(), b.startWitness("payments")
	<-b.call(ctx, payments)
	b.arm(rig.GateRequest{Witness: "payments", Call: 2})
	<-b.call(ctx, b.startWitness("mail"))
	<-b.call(ctx, payments)
	b.arm(rig.GateRequest{Witness: "payments", Call: 2})
	answered := b.call(ctx, payments)

	b.wantGate(rig.Await, rig.Gate{Reached: true, Holding: true, Caller: worker.UID})
	if <-b.call(ctx, payments) != 201 || !b.Holding() || payments.Tally().Calls != 4 {
		t.Fatalf("want the gate to hold one call, and count it, got %+v", payments.Tally())
	}
	select {
	case <-answered:
		t.Fatal("the held call was answered")
	default:
	}
	for range 2 {
		b.wantGate(rig.Release, rig.Gate{Reached: true, Released: true, Held: true, Caller: worker.UID})
	}
	if status := <-answered; status != 201 {
		t.Fatalf("the released call got %d", status)
	}
}

func TestAGateKnowsThatItsCallerLeft(t *testing.T) {
	b := newBench(t)
	b.arm(rig.GateRequest{Witness: "payments", Call: 1})
	caller, hangUp := context.WithCancel(t.Context())
	b.call(caller, b.startWitness("payments"))
	b.wantGate(rig.Await, rig.Gate{Reached: true, Holding: true, Caller: worker.UID})
	hangUp()
	eventually(t, "the hang-up", func() bool { return !b.Holding() })
	b.wantGate(rig.Release, rig.Gate{Reached: true, Released: true, Caller: worker.UID})
}

func TestAGateThatWasReleasedFirstHoldsNothing(t *testing.T) {
	b := newBench(t)
	b.wantGate(rig.Release, rig.Gate{Released: true})
	b.arm(rig.GateRequest{Witness: "payments", Call: 1})
	if status := <-b.call(t.Context(), b.startWitness("payments")); status != 201 {
		t.Fatalf("the call got %d", status)
	}
	b.wantGate(rig.Await, rig.Gate{Released: true})
}

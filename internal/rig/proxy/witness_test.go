package proxy

import (
	"bufio"
	"context"
	"net/http"
	"slices"
	"testing"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/internal/rig/witness"
	"github.com/shakedown/shakedown/scenarios"
)

func (b *bench) startWitness(name string) *witness.Witness {
	config := scenarios.Witness{Identity: "text", Respond: scenarios.Response{Status: 201}}
	return witness.New(b.Context(), rig.Witness{Name: name, Witness: config}, witness.Surroundings{})
}

// call posts to a witness through the proxy. The channel gives the status, or 0 if there was no answer.
func (b *bench) call(ctx context.Context, w *witness.Witness) <-chan int {
	b.calls++
	route := network.Route{Caller: worker, Witness: w.Name, Port: b.calls}
	caller, callee := b.open(route)
	go w.Serve(witness.Conn{
		Acted: func(r *http.Request, identity int, duplicate bool) {
			b.Identify(b.connection(route), r, identity, duplicate)
		},
		Conn: callee, Hold: func(ctx context.Context) { b.HoldCall(ctx, b.connection(route)) },
		Meet: func(kind scenarios.FaultKind, call *web.Call) *web.Hit {
			return b.MeetCall(b.connection(route), kind, call)
		},
	})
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
	_, err := b.Fault(rig.LinkRequest{Verb: rig.Inject, ID: "f", Links: []network.Link{{From: link.From, Witness: "payments"}}, Toxic: newToxic("limit_data", nil)})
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

func (b *bench) onCalls(id string, to network.Link, spec scenarios.Fault) {
	_, err := b.Fault(rig.LinkRequest{Verb: rig.Inject, ID: id, Links: []network.Link{to}, Calls: &spec})
	must(b.T, err)
}

func TestAFaultMeetsOnlyItsOwnCallsAndOnlySoManyTimes(t *testing.T) {
	b := newBench(t)
	payments, toPayments := b.startWitness("payments"), network.Link{From: link.From, Witness: "payments"}
	b.onCalls("other", toPayments, scenarios.Fault{Kind: scenarios.HTTP, Match: `text == "refund"`, Drop: true})
	b.onCalls("twice", toPayments, scenarios.Fault{Kind: scenarios.HTTP, Match: `text == "pay"`, Times: 2, Respond: &scenarios.FaultResponse{Status: 503}})
	got := []int{<-b.call(t.Context(), b.startWitness("mail"))}
	for range 3 {
		got = append(got, <-b.call(t.Context(), payments))
	}
	if !slices.Equal(got, []int{201, 503, 503, 201}) || b.read("twice").Calls != 2 || b.read("other").Calls != 0 {
		t.Errorf("got %v, and %+v", got, b.read("twice"))
	}
	if met := b.Traffic().Met; met["twice"] != 2 || len(met) != 1 {
		t.Errorf("the record has %v", met)
	}
}

func TestAFaultMeetsOnlyItsWorkloadsLookupsUntilItIsRestored(t *testing.T) {
	b := newBench(t)
	b.onCalls("f", network.Link{From: link.From}, scenarios.Fault{Kind: scenarios.DNS, Match: `name.startsWith("db.")`})
	if b.MeetLookup(worker, "db.shop") == nil || b.MeetLookup(worker, "api.shop") != nil || b.MeetLookup(other, "db.shop") != nil || !b.Admit(onLink) {
		t.Errorf("got %+v", b.read("f"))
	}
	if b.request(rig.LinkRequest{Verb: rig.Restore, ID: "f"}, rig.Restored).Calls != 1 || b.MeetLookup(worker, "db.shop") != nil {
		t.Errorf("got %+v", b.read("f"))
	}
}

func TestOneFaultTakesSeveralLinksDown(t *testing.T) {
	b := newBench(t)
	second := link
	second.From = []string{other.Workload}
	_, err := b.Fault(rig.LinkRequest{Verb: rig.Inject, ID: "f", Links: []network.Link{link, second}, Down: true})
	must(t, err)
	if b.Admit(onLink) || b.Admit(offLink) || !b.Admit(network.Route{Caller: server, Callee: worker}) {
		t.Errorf("got %+v", b.read("f"))
	}
}

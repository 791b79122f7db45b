package proxy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/rig"
)

// Redis has upkeep and pipelines in a few bytes.
const (
	ping = "*1\r\n$4\r\nPING\r\n"
	get  = "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"
	set  = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n"
	ok   = "+OK\r\n"
)

func (b *bench) arm(request rig.GateRequest) {
	b.Helper()
	request.Verb, request.ID = rig.Arm, "g"
	_, err := b.Gate(b.Context(), request)
	must(b.T, err)
}

func (b *bench) wantGate(verb rig.Verb, want rig.Gate) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	if got, err := b.Gate(ctx, rig.GateRequest{Verb: verb, ID: "g"}); err != nil || got.Gate != want {
		b.Fatalf("%s: want %+v, got %+v and %v", verb, want, got, err)
	}
}

var (
	holding  = rig.Gate{Reached: true, Caller: worker.UID, Callee: server.UID, Holding: true}
	released = rig.Gate{Reached: true, Caller: worker.UID, Callee: server.UID, Released: true, Held: true}
)

func TestALinksGateCutsAPipelineAtItsExchange(t *testing.T) {
	t.Parallel()
	requests := []string{ping, get, set, set, get}
	for name, c := range map[string]struct {
		match      string
		call, held int
	}{
		"the first, which is no upkeep": {"", 1, 1},
		"the third":                     {"", 3, 3},
		"the second that matches":       {`protocol == "redis" && verb == "GET"`, 2, 4},
		"upkeep never matches":          {`summary in ["PING", "SET"]`, 1, 2},
	} {
		for at, atRequest := range map[string]bool{"request": true, "response": false} {
			t.Run(name+" at its "+at, func(t *testing.T) {
				b := newBench(t)
				b.arm(rig.GateRequest{Link: &link, Match: c.match, Call: c.call, AtRequest: atRequest})
				b.connect(offLink)
				from, to := b.open(onLink)
				messages := requests
				if !atRequest {
					b.pass(from, to, strings.Join(requests, ""))
					from, to, messages = to, from, slices.Repeat([]string{ok}, len(requests))
				}
				b.send(from, strings.Join(messages, ""))
				b.wantGate(rig.Await, holding)
				b.receives(to, strings.Join(messages[:c.held], ""))
				b.staysSilent(to)
				b.wantGate(rig.Release, released)
				b.receives(to, strings.Join(messages[c.held:], ""))
				// The record begins with the other caller's exchange, in place of the ping.
				if got := slices.IndexFunc(b.Traffic().Exchanges, func(x traffic.Exchange) bool { return x.Gated }); got != c.held {
					t.Errorf("want exchange %d marked as held, got %d", c.held, got)
				}
			})
		}
	}
}

func TestADeadCallersHeldRequestIsLost(t *testing.T) {
	b := newBench(t)
	b.arm(rig.GateRequest{Link: &link, Call: 2, AtRequest: true})
	caller, callee := b.open(onLink)
	b.send(caller, get+set)
	b.wantGate(rig.Await, holding)
	must(t, caller.Close())
	b.callerDied.Store(true)
	b.wantGate(rig.Release, rig.Gate{Reached: true, Caller: worker.UID, Callee: server.UID, Released: true})
	b.ends(callee, get, nil)
	b.carried.Wait()
}

func TestAFaultMeetsTheAnswerThatAGateHolds(t *testing.T) {
	t.Parallel()
	for name, toxic := range map[string]*rig.Toxic{"down": nil, "a toxic": newToxic("reset_peer", nil)} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.arm(rig.GateRequest{Link: &link, Call: 2})
			caller, callee := b.open(onLink)
			b.pass(caller, callee, get+set)
			b.send(callee, ok+ok)
			b.receives(caller, ok)
			b.wantGate(rig.Await, holding)
			b.inject("f", toxic)
			b.wantGate(rig.Release, released)
			b.ends(caller, "", syscall.ECONNRESET)
			if fault, held := b.restore("f"), b.Traffic().Exchanges[1]; fault.Exchanges != 1 || !held.Cut {
				t.Fatalf("want the held exchange cut and no other, got %+v and %+v", fault, held)
			}
		})
	}
}

func TestAGateThatNothingCanReachIsRefused(t *testing.T) {
	b := newBench(t)
	for name, request := range map[string]rig.GateRequest{
		"call 0":       {Verb: rig.Arm, Witness: "payments"},
		"no callee":    {Verb: rig.Arm, Call: 1},
		"two callees":  {Verb: rig.Arm, Call: 1, Witness: "payments", Link: &link},
		"no condition": {Verb: rig.Arm, Call: 1, Link: &link, Match: "verb =="},
		"never armed":  {Verb: rig.Await},
	} {
		_, err := b.Gate(t.Context(), request)
		if problem, is := errors.AsType[*rig.Problem](err); !is || problem.Kind != rig.Invalid {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAGateCountsTheRequestThatAnotherHeldAndAFaultLost(t *testing.T) {
	b := newBench(t)
	b.arm(rig.GateRequest{Link: &link, Call: 2})
	_, err := b.Gate(b.Context(), rig.GateRequest{Verb: rig.Arm, ID: "first", Link: &link, Call: 1, AtRequest: true})
	must(t, err)
	lost, _ := b.open(onLink)
	caller, callee := b.open(onLink)
	b.send(lost, set)
	_, err = b.Gate(b.Context(), rig.GateRequest{Verb: rig.Await, ID: "first"})
	must(t, err)
	b.request(rig.LinkRequest{Verb: rig.Inject, ID: "first", Links: []network.Link{link}, Down: true, HeldOnly: true}, rig.Applied)
	b.ends(lost, "", syscall.ECONNRESET)

	// Neither an open connection nor a new one feels the fault.
	b.pass(caller, callee, set)
	b.send(callee, ok)
	b.wantGate(rig.Await, holding)
	b.connect(onLink)
	if got := b.restore("first"); got.Cut != 1 || got.Refused != 0 || got.Exchanges != 1 {
		t.Errorf("got %+v", got)
	}
	b.wantGate(rig.Release, released)
}

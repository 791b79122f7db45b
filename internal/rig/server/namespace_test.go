//go:build linux

package server

import (
	"errors"
	"testing"

	"github.com/shakedown/shakedown/internal/rig"
)

func TestEnrolmentNeedsTheAPIServersWord(t *testing.T) {
	b := newBench(t)
	hash := rig.HashToken(token)
	b.putNamespace("good", "ours", "good-uid", hash)
	b.putNamespace("copied", "ours", "good-uid", hash)
	b.putNamespace("unlabelled", "", "unlabelled-uid", hash)
	b.putNamespace("untrusting", "ours", "untrusting-uid", "")
	for name, c := range map[string]struct{ namespace, uid, token string }{
		"another UID":          {"good", "earlier-uid", token},
		"another token":        {"good", "good-uid", "theirs"},
		"the token's hash":     {"good", "good-uid", hash},
		"a copied stamp":       {"copied", "copied-uid", token},
		"no installation":      {"unlabelled", "unlabelled-uid", token},
		"no token on any side": {"untrusting", "untrusting-uid", ""},
		"no such namespace":    {"absent", "", ""},
	} {
		_, err := b.client(c.uid, c.token).Enrol(t.Context(), rig.Enrolment{Name: c.namespace})
		if problem, is := errors.AsType[*rig.Problem](err); !is || problem.Kind != rig.WrongTarget || b.server.namespace(c.uid) != nil {
			t.Errorf("%s: want a refusal, got %v", name, err)
		}
	}
	_, err := b.client("good-uid", token).Enrol(t.Context(), rig.Enrolment{Name: "good"})
	must(t, err)
}

func TestOneNamespacesTokenReachesNothingOfAnother(t *testing.T) {
	b := newBench(t)
	neighbour := b.enrolled("other", "theirs", nil)
	b.fault(b.Client, rig.Inject)
	b.callWitness()

	wantAllChanged(t, b.client("shop-uid", "theirs"), b.echo)
	if fault, tally := b.fault(neighbour, rig.Read), b.payments(neighbour); fault.State != rig.Unknown || tally.Calls != 0 {
		t.Errorf("the neighbour sees %+v and %+v", fault, tally)
	}
	b.fault(neighbour, rig.Restore)
	must(t, neighbour.Recount(t.Context(), "pass"))
	if _, err := neighbour.Enrol(t.Context(), rig.Enrolment{Name: "shop"}); err == nil {
		t.Error("the neighbour enrolled under our name")
	}
	if fault, tally := b.fault(b.Client, rig.Read), b.payments(b.Client); !fault.Down || tally.Calls != 1 {
		t.Errorf("the neighbour left us %+v and %+v", fault, tally)
	}
}

func TestAPassCountsFromZeroOnce(t *testing.T) {
	b := newBench(t)
	for _, pass := range []string{"baseline", "fault"} {
		must(t, b.Recount(t.Context(), pass))
		b.callWitness()
		must(t, b.Recount(t.Context(), "baseline"))
		successor := b.enrolled("shop", token, nil)
		if got := b.payments(successor); got.Calls != 1 || got.Duplicates != 0 {
			t.Fatalf("%s: got %+v", pass, got)
		}
	}
}

func TestAGateNeedsAWitnessThatExists(t *testing.T) {
	b := newBench(t)
	must(t, b.Arm(t.Context(), rig.GateRequest{ID: "g", Witness: "payments", Call: 1}))
	if b.Arm(t.Context(), rig.GateRequest{ID: "h", Witness: "absent", Call: 1}) == nil {
		t.Fatal("a gate that no call can reach was armed")
	}
}

func TestOnlyADeletedNamespaceIsForgotten(t *testing.T) {
	b := newBench(t)
	b.enrolled("other", "theirs", nil)
	b.namespaces.Delete("other")
	if b.server.forgetDeleted(t.Context()); b.server.namespace("other-uid") != nil || b.server.namespace("shop-uid") == nil {
		t.Fatal("want the deleted namespace gone, and the other kept")
	}
}

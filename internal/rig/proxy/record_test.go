package proxy

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/traffic"
)

func TestTheRecordHasWorkAndNoUpkeep(t *testing.T) {
	b := newBench(t)
	began := time.Now()
	caller, callee := b.open(onLink)
	b.pass(caller, callee, ping)
	b.pass(callee, caller, ok)
	if partners := b.Partners(worker, began); len(partners) > 0 {
		t.Errorf("a ping made partners of %v", partners)
	}
	b.pass(caller, callee, set)
	b.pass(callee, caller, ok)
	got := b.Traffic().Exchanges
	if len(got) != 1 {
		t.Fatalf("want one exchange, got %+v", got)
	}
	want := traffic.Exchange{
		At: got[0].At, Took: got[0].Took, From: worker.Workload, To: server.Workload, Caller: worker.Name, Callee: server.Name,
		Protocol: "redis", Verb: "SET", Summary: "SET", Outcome: "ok", Sent: int64(len(set)), Received: int64(len(ok)),
	}
	if got[0] != want {
		t.Errorf("want %+v, got %+v", want, got[0])
	}
	partners := [][]string{b.Partners(worker, began), b.Partners(server, began), b.Partners(other, began), b.Partners(worker, time.Now().Add(time.Second))}
	if want := [][]string{{server.UID}, {worker.UID}, nil, nil}; !reflect.DeepEqual(partners, want) {
		t.Errorf("want the partners %v, got %v", want, partners)
	}
}

func TestTheRecordKeepsItsBeginningAndItsEnd(t *testing.T) {
	b := newBench(t)
	const dropped = 10
	for i := range firstKept + dropped + lastKept {
		b.NotResolved(worker, strconv.Itoa(i), traffic.NotFound)
	}
	record := b.Traffic()
	if len(record.Exchanges) != firstKept+lastKept || record.Dropped != dropped {
		t.Fatalf("kept %d, and dropped %d", len(record.Exchanges), record.Dropped)
	}
	for index, want := range map[int]int{0: 0, firstKept - 1: firstKept - 1, firstKept: firstKept + dropped} {
		if got := record.Exchanges[index].Summary; got != strconv.Itoa(want) {
			t.Errorf("at %d, want exchange %d, got %s", index, want, got)
		}
	}
	if b.Forget(); len(b.Traffic().Exchanges)+b.Traffic().Dropped > 0 {
		t.Error("the next pass has the last one's exchanges")
	}
}

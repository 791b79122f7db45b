package traffic

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
)

func at(seconds float64) time.Time {
	return time.Unix(1000, 0).Add(time.Duration(seconds * float64(time.Second)))
}

func hash(summary string) string { return "#" + strconv.Itoa(len(summary)) }

func poll(seconds float64) Exchange {
	return Exchange{At: at(seconds), From: "deployment/a", To: "deployment/b", Protocol: "http", Verb: "GET", Summary: "GET /canary", Outcome: "ok", Sent: 50, Received: 100}
}

func TestWhatIsRoutine(t *testing.T) {
	same := func(*Exchange) {}
	for name, c := range map[string]struct {
		// change makes three polls that met the fault differ from those that come each second at rest.
		change  func(*Exchange)
		rest    time.Duration
		routine int
		cut     bool
	}{
		"the same polls":        {same, time.Minute, 3, false},
		"a few more digits":     {func(x *Exchange) { x.Received += 8 }, time.Minute, 3, false},
		"polls that were cut":   {func(x *Exchange) { x.Cut, x.Received = true, 0 }, time.Minute, 3, true},
		"polls that still wait": {func(x *Exchange) { x.Outcome, x.Received = "", 0 }, time.Minute, 3, false},
		"an answer with work":   {func(x *Exchange) { x.Received += 9 }, time.Minute, 0, false},
		"a request with work":   {func(x *Exchange) { x.Sent, x.Cut = 500, true }, time.Minute, 0, false},
		"another outcome":       {func(x *Exchange) { x.Outcome = "error" }, time.Minute, 0, false},
		"another summary":       {func(x *Exchange) { x.Summary = "GET /jobs" }, time.Minute, 0, false},
		"another caller":        {func(x *Exchange) { x.From = "deployment/c" }, time.Minute, 0, false},
		"a burst":               {func(x *Exchange) { x.At = at(0) }, time.Minute, 0, false},
		"held by a gate":        {func(x *Exchange) { x.Gated = true }, time.Minute, 0, false},
		"only one at rest":      {same, 1500 * time.Millisecond, 0, false},
		"never at rest":         {same, 0, 0, false},
	} {
		record := Record{Until: at(103), Met: map[string]int{"f": 3}, Exchanges: []Exchange{poll(0), poll(1), poll(2), poll(100), poll(101), poll(102)}}
		for i := range record.Met["f"] {
			record.Exchanges[i].Fault = "f"
			c.change(&record.Exchanges[i])
		}
		record.Rest = c.rest
		if got := record.Reduce(Reading{Hash: hash}).Faults["f"]; got.Met != 3 || got.Routine != c.routine || got.RoutineCut != c.cut {
			t.Errorf("%s: want %d routine and cut to be %t, got %+v", name, c.routine, c.cut, got)
		}
	}
}

func TestADigestIsBoundedAndHasNoneOfTheApplicationsWords(t *testing.T) {
	record := Record{Dropped: 5, Exchanges: []Exchange{poll(0), poll(1)}}
	record.Exchanges[1].Outcome, record.Exchanges[1].Fault = "", "f"
	for i := range MaxKinds {
		record.Exchanges = append(record.Exchanges, Exchange{Summary: "canary " + strconv.Itoa(i)})
	}
	digest := record.Reduce(Reading{Hash: hash})
	first := Kind{From: "deployment/a", To: "deployment/b", Protocol: "http", Verb: "GET", Summary: "#11", Count: 2, AtRest: 2, Met: 1, Outcomes: map[string]int{"ok": 1}}
	if digest.Exchanges != MaxKinds+7 || len(digest.Kinds) != MaxKinds || !reflect.DeepEqual(digest.Kinds[0], first) || strings.Contains(fmt.Sprint(digest), "canary") {
		t.Errorf("got %+v", digest)
	}
}

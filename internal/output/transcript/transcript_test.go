package transcript

import (
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/model/traffic"
)

func TestPollsAreFoldedBetweenWhatMatters(t *testing.T) {
	poll := func(second int64) traffic.Exchange {
		return traffic.Exchange{At: time.Unix(second, 0), Caller: "worker-1", To: "deployment/api", Callee: "api-1", Summary: "GET /next\x1b[2J", Outcome: "204"}
	}
	charge := traffic.Exchange{At: time.Unix(3, 0), Took: 40 * time.Millisecond, Caller: "worker-1", To: "witness/bank", Summary: "POST /charge", Identity: 1, Gated: true}
	got := Of(traffic.Record{
		Exchanges: []traffic.Exchange{poll(1), poll(2), charge, poll(5)}, Marks: []traffic.Mark{{At: time.Unix(4, 0), Words: "injecting"}}, Dropped: 7,
	})
	const want = `00:00:01.000  worker-1 → api-1 GET /next\u001b[2J: 204 (2 times)
00:00:03.000  worker-1 → bank POST /charge: no answer [identity 1; held by the gate] (40ms)
00:00:04.000  -- injecting
00:00:05.000  worker-1 → api-1 GET /next\u001b[2J: 204
The record was full, and lacks 7 exchanges from its middle.
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

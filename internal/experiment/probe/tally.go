package probe

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// A Count says how many of a stream's requests have ended, each way.
type Count struct{ Succeeded, Failed int }

// A tally remembers how each request of a stream ended. It is safe for concurrent use.
type tally struct {
	mu sync.Mutex
	// fates names, by index, the list that each request belongs in. It is empty for one that has not ended.
	fates []string
	// latencies are sorted, and include those of failed requests.
	latencies []time.Duration
}

func (t *tally) add(index int, fate string, latency time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, _ := slices.BinarySearch(t.latencies, latency)
	t.fates[index], t.latencies = fate, slices.Insert(t.latencies, i, latency)
}

// read returns the stream's answer so far.
func (t *tally) read() (field.Set, Count) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lists := map[string][]field.Value{scenarios.Acknowledged: nil, scenarios.Refused: nil, scenarios.Unknown: nil}
	for index, fate := range t.fates {
		if fate != "" {
			lists[fate] = append(lists[fate], field.Int(index))
		}
	}
	n, succeeded := len(t.latencies), len(lists[scenarios.Acknowledged])
	answer := field.Set{"requests": field.Int(n), "errors": field.Int(n - succeeded)}
	for name, indexes := range lists {
		answer[name] = field.ListOf(indexes)
	}
	for name, share := range map[string]float64{"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1} {
		if n > 0 {
			nearestRank := int(math.Ceil(share * float64(n)))
			answer["latency_ms."+name] = field.Int(int(t.latencies[nearestRank-1].Milliseconds()))
		}
	}
	return answer, Count{Succeeded: succeeded, Failed: n - succeeded}
}

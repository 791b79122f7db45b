package probe

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/field"
	"github.com/shakedown/shakedown/scenarios"
)

// Stream sends a repeated probe, and reports its fields after every answer. Requests leave on schedule
// whether or not earlier ones are back: waiting would hide exactly the stalls that a fault causes.
func (p *Prober) Stream(ctx context.Context, probe scenarios.Probe, scope *Scope, report func(field.Set, Count)) error {
	var mu sync.Mutex
	var requests sync.WaitGroup
	var t tally
	told := map[string]bool{}
	report(evaluate(probe.Fields, t.answer()), t.count())
	start := time.Now()
	for i := 0; i < probe.Repeat.Count && ctx.Err() == nil; i++ {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(start.Add(time.Duration(i) * probe.Repeat.Every.Std()))):
			requests.Go(func() {
				sent := time.Now()
				_, err := p.ask(ctx, p.acting, probe, scope)
				took := time.Since(sent)
				mu.Lock()
				defer mu.Unlock()
				t.add(took, err != nil)
				if err != nil && p.Log != nil && !told[err.Error()] {
					told[err.Error()] = true
					fmt.Fprintf(p.Log, "request %d of a stream failed: %v\n", i+1, err)
				}
				report(evaluate(probe.Fields, t.answer()), t.count())
			})
		}
	}
	requests.Wait()
	scope.save(evaluate(probe.Save, t.answer()))
	return ctx.Err()
}

// A Count says how many of a stream's requests have ended, each way.
type Count struct{ Succeeded, Failed int }

type tally struct {
	// latencies are sorted, and include those of failed requests.
	latencies []time.Duration
	errors    int
}

func (t *tally) add(latency time.Duration, failed bool) {
	i, _ := slices.BinarySearch(t.latencies, latency)
	t.latencies = slices.Insert(t.latencies, i, latency)
	if failed {
		t.errors++
	}
}

func (t *tally) count() Count { return Count{Succeeded: len(t.latencies) - t.errors, Failed: t.errors} }

func (t *tally) answer() field.Set {
	n := len(t.latencies)
	answer := field.Set{"requests": field.Int(n), "errors": field.Int(t.errors)}
	for name, share := range map[string]float64{"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1} {
		if n > 0 {
			nearestRank := int(math.Ceil(share * float64(n)))
			answer["latency_ms."+name] = field.Int(int(t.latencies[nearestRank-1].Milliseconds()))
		}
	}
	return answer
}

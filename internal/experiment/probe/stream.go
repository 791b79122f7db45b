package probe

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// maxStall is how long the harness may hold a stream up. After that, the pause could have hidden an outage,
// or the rate was too low for the figures to mean what the contract says.
const maxStall = 2 * time.Second

// Stream sends a repeated probe, and reports its fields after every answer. Requests leave on schedule
// whether or not earlier ones are back: waiting would hide exactly the stalls that a fault causes.
// It counts only what the application did. At the first failure of the harness's own, it stops with an error.
func (p *Prober) Stream(ctx context.Context, probe scenarios.Probe, scope *Scope, report func(field.Set, Count)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var mu sync.Mutex
	var requests sync.WaitGroup
	var t tally
	told := map[string]bool{}
	report(evaluate(probe.Fields, t.answer()), t.count())
	s := &stream{prober: p, probe: probe, scope: scope, id: rand.Text()}
	start := time.Now()
	for i := 0; i < probe.Repeat.Count && ctx.Err() == nil; i++ {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(start.Add(time.Duration(i) * probe.Repeat.Every.Std()))):
			requests.Go(func() {
				took, err := s.send(ctx, i)
				if _, ours := verdict.AsFinding(err); ours || errors.Is(err, scenarios.ErrTooLong) {
					stop(err)
				}
				mu.Lock()
				defer mu.Unlock()
				if ctx.Err() != nil {
					return
				}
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
	return context.Cause(ctx)
}

// A stream is one run of a repeated probe.
type stream struct {
	prober *Prober
	probe  scenarios.Probe
	scope  *Scope
	// The rig keeps the schedule of HTTP requests, under id. That of other kinds is kept here.
	id       string
	schedule rig.Schedule
}

func (s *stream) send(ctx context.Context, index int) (took time.Duration, err error) {
	turn := rig.Turn{Stream: s.id, Index: index, Every: s.probe.Repeat.Every.Std()}
	var behind time.Duration
	if !s.probe.Reach().OverHTTP {
		if behind, err = s.schedule.Wait(ctx, turn); err != nil {
			return 0, err
		}
	}
	_, timing, err := s.prober.deliver(ctx, s.probe, s.scope, &turn)
	if stall := max(behind, timing.Stall); stall > max(maxStall, turn.Every) {
		return 0, verdict.Found(verdict.ObservationGap, "the harness or the cluster held the stream up for %s, by request %d", stall.Round(100*time.Millisecond), index+1)
	}
	return timing.Took, err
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

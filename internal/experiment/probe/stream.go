package probe

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/rpc"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// maxStall is how long the harness may hold a stream up. After that, the pause could have hidden an outage,
// or the rate was too low for the figures to mean what the contract says.
const maxStall = 2 * time.Second

// Stream sends a repeated probe, and reports its fields as answers come. Requests leave on schedule
// whether or not earlier ones are back: waiting would hide exactly the stalls that a fault causes.
// It counts only what the application did. At the first failure of the harness's own, it stops with an error.
func (p *Prober) Stream(ctx context.Context, probe scenarios.Probe, scope *Scope, report func(field.Set, Count)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &stream{prober: p, probe: probe, scope: scope, id: rand.Text(), tally: tally{fates: make([]string, probe.Repeat.Count)}}
	publish := func() {
		answer, count := s.tally.read()
		report(evaluate(probe.Fields, answer), count)
	}
	publish()
	var requests, publisher sync.WaitGroup
	changed := make(chan struct{}, 1)
	publisher.Go(func() { coalesce(ctx, changed, publish) })
	start := time.Now()
	for i := 0; i < probe.Repeat.Count && ctx.Err() == nil; i++ {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(start.Add(time.Duration(i) * probe.Repeat.Every.Std()))):
			requests.Go(func() {
				if err := s.send(ctx, i); err != nil {
					stop(err)
				}
				select {
				case changed <- struct{}{}:
				default:
				}
			})
		}
	}
	requests.Wait()
	close(changed)
	publisher.Wait()
	answer, _ := s.tally.read()
	scope.save(evaluate(probe.Save, answer))
	return context.Cause(ctx)
}

// coalesce calls publish after each change, or once for several. The lists of a long stream are costly to work
// through, so it rests for long enough to leave most of the processor to the requests.
func coalesce(ctx context.Context, changed <-chan struct{}, publish func()) {
	const restFactor, longestRest = 20, 100 * time.Millisecond
	for range changed {
		began := time.Now()
		publish()
		_ = sleep.For(ctx, min(restFactor*time.Since(began), longestRest)) // a stream that has stopped needs no rest
	}
}

// A stream is one run of a repeated probe.
type stream struct {
	prober *Prober
	probe  scenarios.Probe
	scope  *Scope
	// The rig keeps the schedule of HTTP requests, under id. That of other kinds is kept here.
	id       string
	schedule rig.Schedule
	tally    tally
	// method is the gRPC method, once one request has found it.
	method atomic.Pointer[rpc.Method]
	// told holds the reasons for failure that have been logged.
	told sync.Map
}

func (s *stream) turn(index int) rig.Turn {
	return rig.Turn{Stream: s.id, Index: index, Every: s.probe.Repeat.Every.Std()}
}

// send sends one request, and counts it. An error is not the application's, and ends the stream.
func (s *stream) send(ctx context.Context, index int) (err error) {
	var behind time.Duration
	if !s.probe.Reach().OverHTTP {
		if behind, err = s.schedule.Wait(ctx, s.turn(index)); err != nil {
			return err
		}
	}
	delivered, failure := s.prober.deliver(ctx, s.probe, env{scope: s.scope, stream: s, index: index})
	if stall := max(behind, delivered.timing.Stall); stall > max(maxStall, s.probe.Repeat.Every.Std()) {
		return verdict.Found(verdict.ObservationGap, "the harness or the cluster held the stream up for %s, by request %d", stall.Round(100*time.Millisecond), index+1)
	}
	if _, ours := verdict.AsFinding(failure); ours || errors.Is(failure, scenarios.ErrTooLong) {
		return failure
	}
	fate, err := fateOf(delivered, failure, s.probe.Repeat.Refused)
	if err != nil || ctx.Err() != nil {
		return err
	}
	s.tally.add(index, fate, delivered.timing.Took)
	if failure != nil && s.prober.Log != nil {
		if _, told := s.told.LoadOrStore(failure.Error(), true); !told {
			fmt.Fprintf(s.prober.Log, "request %d of a stream failed: %v\n", index+1, failure)
		}
	}
	return nil
}

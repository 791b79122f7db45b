package rig

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
)

const ms = time.Millisecond

func TestAStopwatchLeavesOurStallsOut(t *testing.T) {
	for name, c := range map[string]struct {
		stall, answerAfter time.Duration
		want               Timing
	}{
		"a quick answer":            {0, 30 * ms, Timing{Took: 30 * ms}},
		"no answer":                 {0, time.Hour, Timing{Took: time.Second, TimedOut: true}},
		"a busy machine":            {jitter, 500 * ms, Timing{Took: 500 * ms}},
		"a stall past the timeout":  {3 * time.Second, 3030 * ms, Timing{Took: 30 * ms, Stall: 3 * time.Second}},
		"no answer after the stall": {3 * time.Second, time.Hour, Timing{Took: time.Second, TimedOut: true, Stall: 3 * time.Second}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var once sync.Once
			stopwatch := Stopwatch{Pulse: 20 * ms, Check: func(ctx context.Context) { once.Do(func() { _ = sleep.For(ctx, c.stall) }) }}
			if got := stopwatch.Time(t.Context(), time.Second, func(ctx context.Context) { _ = sleep.For(ctx, c.answerAfter) }); got != c.want {
				t.Errorf("%s: want %+v, got %+v", name, c.want, got)
			}
		})
	}
}

func TestAScheduleKeepsItsRateAfterAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Schedule
		began := time.Now()
		left, behind := make([]time.Duration, 4), make([]time.Duration, 4)
		wait := func(i int) {
			behind[i], _ = s.Wait(t.Context(), Turn{Index: i, Every: 200 * ms})
			left[i] = time.Since(began)
		}
		wait(0)
		time.Sleep(1200 * ms)
		for i := 1; i < 4; i++ {
			wait(i)
		}
		if !slices.Equal(left, []time.Duration{0, 1200 * ms, 1400 * ms, 1600 * ms}) || behind[0] != 0 || behind[3] != time.Second {
			t.Errorf("they left at %v, behind by %v", left, behind)
		}
	})
}

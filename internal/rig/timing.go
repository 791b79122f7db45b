package rig

import (
	"context"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
)

// jitter is how late the harness may be before that counts as a stall. Smaller delays are common on a busy machine.
const jitter = 100 * time.Millisecond

// Timing is how long a request took, and how long the harness itself stalled meanwhile.
type Timing struct {
	// Took leaves the harness's own stalls out.
	Took     time.Duration `json:"took"`
	TimedOut bool          `json:"timed_out,omitempty"`
	// Stall is the longest time for which the harness held the request or its stream up.
	Stall time.Duration `json:"stall,omitempty"`
}

// A Stopwatch times a request on a clock that stops while the harness is stalled.
type Stopwatch struct {
	// Check is called at every Pulse, and blocks while something that the request depends on is stalled. A pulse
	// that comes late shows that this process itself was stalled.
	Check func(context.Context)
	Pulse time.Duration
}

// Time runs a request, and cancels it once it has had the whole timeout.
func (s Stopwatch) Time(ctx context.Context, timeout time.Duration, request func(context.Context)) Timing {
	ctx, cancel := context.WithCancel(ctx)
	began, ended := time.Now(), make(chan time.Time, 1)
	go func() {
		request(ctx)
		ended <- time.Now()
		cancel()
	}()
	var timing Timing
	var stalled time.Duration
	for ctx.Err() == nil && !timing.TimedOut {
		wait := min(s.Pulse, timeout+stalled-time.Since(began))
		due := time.Now().Add(max(wait, 0))
		if sleep.For(ctx, wait) == nil {
			s.Check(ctx)
		}
		if late := time.Since(due); late > jitter {
			stalled, timing.Stall = stalled+late, max(timing.Stall, late)
		} else {
			timing.TimedOut = ctx.Err() == nil && time.Since(began)-stalled >= timeout
		}
	}
	cancel()
	timing.Took = max(0, (<-ended).Sub(began)-stalled)
	return timing
}

// A Schedule spaces a stream's requests. After a stall it moves all that are left to a later time, since
// sending them at once would be a load that nobody asked for. Its zero value starts at the first Wait.
type Schedule struct {
	mu     sync.Mutex
	start  time.Time
	behind time.Duration
}

// Wait returns when it is a request's turn, and says how far the schedule has been moved.
func (s *Schedule) Wait(ctx context.Context, turn Turn) (time.Duration, error) {
	for {
		early, behind := s.early(turn)
		if early <= 0 {
			return behind, nil
		} else if err := sleep.For(ctx, early); err != nil {
			return behind, err
		}
	}
}

func (s *Schedule) early(turn Turn) (early, behind time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offset := time.Duration(turn.Index) * turn.Every
	if s.start.IsZero() {
		s.start = time.Now().Add(-offset)
	}
	early = time.Until(s.start.Add(s.behind + offset))
	if -early > jitter {
		s.behind -= early
	}
	return early, s.behind
}

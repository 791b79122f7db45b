package experiment

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

// abandonedAfter is how long the lookout goes on when no step comes.
const abandonedAfter = 10 * time.Second

// The lookout samples whenever no step does: during slow work, and while Temporal hands over from one
// activity to the next. Without it a check could break unseen at those times.
type lookout struct {
	// attending counts the steps at work, and sampling those of them that take their own samples.
	attending, sampling int
	lastAttended        time.Time
	// dismissed is true once the last observation has been made.
	dismissed bool
	interrupt context.CancelFunc
}

func (l lookout) needed() bool {
	return !l.dismissed && l.sampling == 0 && (l.attending > 0 || time.Since(l.lastAttended) < abandonedAfter)
}

func (s *Session) keepLookout(ctx context.Context) {
	for wake := time.Now(); s.Time.SleepUntil(ctx, wake) == nil; {
		if wake = s.due(); time.Now().Before(wake) {
			continue
		}
		wake = time.Now().Add(s.interval())
		look, interrupt := context.WithCancel(ctx)
		s.mu.Lock()
		_, begun := s.record.Find(evidence.Begun, 0)
		needed := begun > 0 && s.lookout.needed()
		s.lookout.interrupt = interrupt
		s.mu.Unlock()
		if needed {
			// An error that is no finding shows as a gap, and must not stop a restoration.
			_ = s.note(look, s.sample(look, false))
		}
		interrupt()
	}
}

func (s *Session) tellLookout(change func(*lookout)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(&s.lookout); !s.lookout.needed() && s.lookout.interrupt != nil {
		s.lookout.interrupt()
	}
}

// takeOver lets a step take the samples, until it calls the returned function.
func (s *Session) takeOver() (handBack func()) {
	s.tellLookout(func(l *lookout) { l.sampling++ })
	return func() { s.tellLookout(func(l *lookout) { l.sampling-- }) }
}

func (s *Session) dismissLookout() { s.tellLookout(func(l *lookout) { l.dismissed = true }) }

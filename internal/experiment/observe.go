package experiment

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
)

// observeOnce takes one observation for a step.
func (s *Session) observeOnce(ctx context.Context, thorough bool) error {
	defer s.pauseSampler()()
	return s.sample(ctx, thorough)
}

// until observes, at once and then at every interval, until the record answers a question.
func (s *Session) until(ctx context.Context, answered func(judge.Trace) bool, thorough func(judge.Trace) bool) error {
	if answered(s.trace()) {
		return nil
	}
	defer s.pauseSampler()()
	for {
		if err := s.sample(ctx, thorough != nil && thorough(s.trace())); err != nil || answered(s.trace()) {
			return err
		}
		if err := s.Time.SleepUntil(ctx, s.due()); err != nil {
			return err
		}
	}
}

// within is until with a timeout. Reaching it is no error, because the record then shows what was missing.
func (s *Session) within(ctx context.Context, limit time.Duration, answered func(judge.Trace) bool) error {
	deadline := s.Time.Now().Add(limit)
	return s.until(ctx, func(t judge.Trace) bool { return answered(t) || s.Time.Now().After(deadline) }, nil)
}

// settle observes until the system is at rest, or its deadline has passed.
func (s *Session) settle(ctx context.Context, stretch func(judge.Trace) judge.Settling) error {
	return s.until(ctx,
		func(t judge.Trace) bool { return stretch(t).Over() || s.halted() },
		func(t judge.Trace) bool { return stretch(t).Missing() == 1 })
}

// catchUp replays the rest of the current phase, which the background sampler saw in the recorded run.
// It does nothing in real time.
func (s *Session) catchUp() {
	ctx := context.Background()
	for s.Time.Unseen(newest(s.snapshot().Marks)) {
		if err := s.sample(ctx, false); err != nil {
			_ = s.note(ctx, err) // the next save reports a disk that fails
			return
		}
	}
}

// mark dates an event, unless it has a mark already. It reaches the disk with the next save.
func (s *Session) mark(event evidence.Event, step int) {
	s.catchUp()
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, phase := s.record.Find(event, step); phase == 0 {
		s.record.Marks = append(s.record.Marks, evidence.Mark{Event: event, Step: step, At: s.clock.now()})
	}
}

func (s *Session) marked(event evidence.Event, step int) bool {
	_, phase := s.snapshot().Find(event, step)
	return phase > 0
}

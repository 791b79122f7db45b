package experiment

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// observeOnce takes one observation for a step.
func (s *Session) observeOnce(ctx context.Context) error {
	defer s.pauseSampler()()
	return s.sample(ctx)
}

// until observes, at once and then at every interval, until the record answers a question.
func (s *Session) until(ctx context.Context, answered func(judge.Trace) bool) error {
	if answered(s.trace()) {
		return nil
	}
	defer s.pauseSampler()()
	for {
		if err := s.sample(ctx); err != nil || answered(s.trace()) {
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
	return s.until(ctx, func(t judge.Trace) bool { return answered(t) || s.Time.Now().After(deadline) })
}

// settle observes until the system is at rest, or its deadline has passed.
func (s *Session) settle(ctx context.Context, stretch func(judge.Trace) judge.Settling) error {
	return s.until(ctx, func(t judge.Trace) bool { return stretch(t).Over() || s.halted() })
}

// catchUp replays the rest of the current phase, which the background sampler saw in the recorded run.
// It does nothing in real time.
func (s *Session) catchUp() {
	ctx := context.Background()
	for s.Time.Unseen(newest(s.snapshot().Marks)) {
		if err := s.sample(ctx); err != nil {
			_ = s.note(ctx, err) // the next save reports a disk that fails
			return
		}
	}
}

// sample takes one observation, and partial ones for as long as a slow probe keeps it waiting.
func (s *Session) sample(ctx context.Context) error {
	select {
	case s.sampling <- struct{}{}:
		defer func() { <-s.sampling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	request := SampleRequest{Interval: s.interval()}
	var began time.Time
	s.locked(func() {
		began = s.Time.Now()
		request.After, s.clock.began = newest(s.record.Marks), began
	})

	request.Partial = func(raw field.Set) error {
		err := s.keep(raw, request, began, false)
		began = s.Time.Now()
		return err
	}
	raw, err := s.env.Observe(ctx, request)
	if ctx.Err() != nil {
		return ctx.Err() // the probes were cut short, so their missing fields mean nothing
	} else if raw == nil && err != nil {
		return err
	}
	// What was seen beside a finding may be a violation, which outranks it.
	return cmp.Or(s.keep(raw, request, began, true), err)
}

// keep adds a sample to the record. Raw values go no further than this function.
func (s *Session) keep(raw field.Set, request SampleRequest, began time.Time, whole bool) error {
	fields := s.reduce(raw)
	s.mu.Lock()
	defer s.mu.Unlock()
	gap, delays := s.clock.end(fields, whole, request.Interval)
	// A sample during which a mark was made counts as partial, since each value may be from either side of the mark.
	sample := judge.Sample{Fields: fields, At: s.clock.date(began), Gap: gap, Partial: !whole || newest(s.record.Marks) != request.After}
	if gap > 0 {
		sample.At = s.clock.now()
	}
	if !s.recorder.Observe(&s.record, sample) {
		return verdict.Found(verdict.EvidenceOverflow, "the observations outgrew %d MiB", evidence.MaxRecordBytes>>20)
	}
	for _, name := range slices.Sorted(maps.Keys(delays)) {
		s.record.Delay(name, delays[name])
	}
	if o := s.record.Observations; gap > 0 || o[len(o)-1].From == sample.At {
		s.saveSoon()
	}
	return nil
}

// reduce hashes the application's strings, and drops the harness's detailed figures that the judge does not read.
func (s *Session) reduce(raw field.Set) field.Set {
	policy := s.Policy
	policy.Secrets = s.env.Secrets()
	fields := policy.Fields(raw)
	maps.DeleteFunc(fields, func(name string, _ field.Value) bool {
		return strings.HasPrefix(name, field.Harness+".") && !judge.Watches(s.Rules, name) &&
			!slices.ContainsFunc(s.mentioned, func(path string) bool { return strings.HasPrefix(name+".", path+".") })
	})
	return fields
}

// interval is the time between samples. A long quiet period is sampled once a second, so that many can overlap.
func (s *Session) interval() time.Duration {
	interval := s.Rules.Converge.Interval.Std()
	if s.marked(evidence.Settled, 0) {
		return max(interval, min(time.Second, s.Rules.Quiet()/10))
	}
	return interval
}

// due is when the next sample should begin.
func (s *Session) due() time.Time {
	interval := s.interval()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clock.began.Add(interval)
}

package experiment

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
)

// snapshot may be read without the lock, since no part of the record is changed in place.
func (s *Session) snapshot() evidence.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

func (s *Session) trace() judge.Trace {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recorder.Trace(s.record)
}

func (s *Session) locked(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

// mark dates an event, unless it has a mark already. It reaches the disk with the next save.
func (s *Session) mark(event evidence.Event, step int) {
	s.add(evidence.Mark{Event: event, Step: step})
}

func (s *Session) add(mark evidence.Mark) {
	s.catchUp()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.record.Marks, mark.Same) {
		mark.At = s.clock.now()
		s.record.Marks = append(s.record.Marks, mark)
	}
}

func (s *Session) marked(event evidence.Event, step int) bool {
	_, phase := s.snapshot().Find(event, step)
	return phase > 0
}

func newest(marks []evidence.Mark) evidence.Mark {
	if len(marks) == 0 {
		return evidence.Mark{}
	}
	return marks[len(marks)-1]
}

// save returns once the record is on disk. It skips the write and its two syncs if nothing has changed.
func (s *Session) save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	now, err := json.Marshal(s.snapshot())
	if err != nil || bytes.Equal(now, s.stored) {
		return err
	}
	if err = disk.Save(s.Record, json.RawMessage(now)); err == nil {
		s.stored = now
	}
	return err
}

// saveSoon does not wait, because a slow disk must not delay the next sample.
func (s *Session) saveSoon() {
	select {
	case s.unsaved <- struct{}{}:
	default:
	}
}

func (s *Session) keepSaving(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.unsaved:
			_ = s.save() // every step ends with a save of its own, which reports a disk that fails
		}
	}
}

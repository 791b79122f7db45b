package experiment

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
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

// A JournalFile is one fault's journal on disk.
type JournalFile struct {
	Path            string
	Run, Experiment string
	// Key belongs to the installation, so that another installation's journal is never acted on.
	Key []byte
}

// Read returns an empty journal where there is no file.
func (f JournalFile) Read() (journal.Journal, error) {
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return journal.Journal{Run: f.Run, Experiment: f.Experiment}, nil
	} else if err != nil {
		return journal.Journal{}, err
	}
	j, err := journal.Open(data, f.Key, f.Run, f.Experiment)
	if err != nil {
		return j, fmt.Errorf("refuse %s: %w", f.Path, err)
	}
	return j, nil
}

// advance returns once the state is safely on disk. Only the first plan is kept.
func (f JournalFile) advance(to journal.State, plan Plan, at time.Time) (journal.Journal, error) {
	crashpoint.At(f.Experiment, "before-"+string(to))
	j, err := f.write(to, plan, at)
	if err == nil {
		crashpoint.At(f.Experiment, "after-"+string(to))
	}
	return j, err
}

// write takes a file lock, which orders a late inject against its rollback in this process or another.
func (f JournalFile) write(to journal.State, plan Plan, at time.Time) (journal.Journal, error) {
	unlock, err := filelock.Lock(f.Path + ".lock")
	if err != nil {
		return journal.Journal{}, err
	}
	defer unlock()
	j, err := f.Read()
	if err != nil {
		return j, err
	}
	if j.Plan == nil {
		j.Plan = plan
	}
	if j, err = j.Advance(to, at); err != nil {
		return j, err
	}
	data, err := j.Seal(f.Key)
	if err != nil {
		return j, err
	}
	return j, disk.Write(f.Path, data)
}

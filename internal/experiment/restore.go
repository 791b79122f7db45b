package experiment

import (
	"context"
	"errors"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Restore undoes what the journal says was done, and nothing else. It is safe with no inject before it.
func (s *Session) Restore(ctx context.Context) (api.Progress, error) {
	return s.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if j.State() == "" {
			if s.marked(evidence.Injecting, 0) {
				return verdict.Found(verdict.RollbackFailed, "the journal is gone")
			}
			return nil
		}
		if j.Reached(journal.Restored) {
			s.mark(evidence.Restored, 0)
			return nil
		}
		// From here on, a late inject is refused. It may have slipped in just before, so read again.
		fenceErr := s.advance(journal.Restoring, nil)
		j, err := s.Journal.Read()
		if err != nil {
			return err
		}
		// A full disk is no reason to leave a fault in place.
		if j.Reached(journal.Injecting) {
			err = s.unproved(s.undo(ctx, j.Plan))
		}
		if err := errors.Join(err, fenceErr); err != nil {
			return err
		}
		if err := s.advance(journal.Restored, nil); err != nil {
			return err
		}
		s.mark(evidence.Restored, 0)
		return nil
	})
}

// unproved makes a failed rollback of whatever stopped the proof, so that the environment is kept. That
// goes for a changed target too, whose replacement may have the fault still.
func (s *Session) unproved(err error) error {
	f, known := verdict.AsFinding(err)
	if !known || f.Code == verdict.RollbackFailed {
		return err
	}
	if f.Code == verdict.TargetChanged {
		if err := s.find(f); err != nil {
			return err
		}
	}
	return verdict.Found(verdict.RollbackFailed, "the restoration was not proved: %s", f.Error())
}

func (s *Session) undo(ctx context.Context, plan Plan) error {
	s.mark(evidence.Restoring, 0)
	var proof evidence.Proof
	// Coming back is the application's work, so it gets as long as it has to converge.
	err := s.prove(ctx, max(s.Rules.Fault.Within, s.Rules.Converge.Deadline).Std(), func(ctx context.Context) (err error) {
		proof, err = s.env.Restore(ctx, plan)
		return err
	})
	if proof.Summary == "" {
		return err
	}
	if err := s.note(ctx, err); err != nil {
		return err
	}
	if err := s.hear(ctx, judge.Trace.Unrestored); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.Restoration = &proof
	return nil
}

package experiment

import (
	"context"
	"errors"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// restore takes a journal to Restored from wherever it stands, and calls undo if the fault may be in force.
func (f JournalFile) restore(advance func(journal.State, Plan) error, undo func(Plan) error) error {
	j, err := f.Read()
	if err != nil || j.State() == "" || j.Reached(journal.Restored) {
		return err
	}
	// From here on, a late inject is refused. It may have slipped in just before, so read again.
	fenceErr := advance(journal.Restoring, nil)
	if j, err = f.Read(); err != nil {
		return err
	}
	// The undo does not depend on fenceErr: a full disk is no reason to leave a fault in place.
	if j.Reached(journal.Injecting) {
		err = undo(j.Plan)
	}
	if err := errors.Join(err, fenceErr); err != nil {
		return err
	}
	return advance(journal.Restored, nil)
}

// RollBack is Session.Restore with no session. It needs no contract, and observes and records nothing.
func (f JournalFile) RollBack(undo func(Plan) (evidence.Proof, error)) error {
	advance := func(to journal.State, plan Plan) error {
		_, err := f.advance(to, plan, time.Now())
		return err
	}
	return f.restore(advance, func(plan Plan) error {
		// A finding beside a proof, such as not_converged, matters only to a verdict. The fault is gone.
		if proof, err := undo(plan); proof.Summary == "" {
			return err
		}
		return nil
	})
}

// Restore undoes what the journal says was done, and nothing else. It is safe with no inject before it.
func (s *Session) Restore(ctx context.Context) (api.Progress, error) {
	return s.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if j.State() == "" {
			if s.marked(evidence.Injecting, 0) {
				return verdict.Found(verdict.RollbackFailed, "the journal is gone")
			}
			return nil
		}
		err := s.Journal.restore(s.advance, func(plan Plan) error { return s.asFailedRollback(s.undo(ctx, plan)) })
		if err == nil {
			s.mark(evidence.Restored, 0)
		}
		return err
	})
}

// asFailedRollback reports any finding that stopped the proof as rollback_failed, so that the environment
// is kept. That includes a changed target, whose replacement may still have the fault.
func (s *Session) asFailedRollback(err error) error {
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
	// Coming back is the application's work, so it gets as long as it has to converge.
	limited, cancel := s.withTimeout(ctx, max(s.Rules.Fault.Within, s.Rules.Converge.Deadline).Std())
	defer cancel()
	proof, err := s.env.Restore(limited, plan)
	if proof.Summary == "" {
		return err
	}
	if err := s.note(ctx, err); err != nil {
		return err
	}
	if err := s.awaitConditions(ctx, judge.Trace.Unrestored); err != nil {
		return err
	}
	s.locked(func() { s.record.Restoration = &proof })
	return nil
}

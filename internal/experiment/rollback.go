package experiment

import (
	"errors"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
)

// RollBack is Session.Restore with no session. It needs no contract, and observes and records nothing.
func (f JournalFile) RollBack(undo func(Plan) (evidence.Proof, error)) error {
	j, err := f.Read()
	if err != nil || j.State() == "" || j.Reached(journal.Restored) {
		return err
	}
	// From here on, a late inject is refused. It may have slipped in just before, so read again.
	_, fenceErr := f.advance(journal.Restoring, nil, time.Now())
	if j, err = f.Read(); err != nil {
		return err
	}
	if j.Reached(journal.Injecting) {
		// A finding beside a proof is for a verdict, such as not_converged. The fault is gone all the same.
		if proof, err := undo(j.Plan); proof.Summary == "" && err != nil {
			return errors.Join(err, fenceErr)
		}
	}
	if fenceErr != nil {
		return fenceErr
	}
	_, err = f.advance(journal.Restored, nil, time.Now())
	return err
}

package experiment

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

// Time is how time passes for a session. A fixture brings its own, in which waiting costs nothing.
type Time interface {
	Now() time.Time
	SleepUntil(ctx context.Context, when time.Time) error
	// Recorded is true of a time that moves only as samples are taken, so that none is ever late.
	Recorded() bool
	// Unseen reports whether a recorded time still has samples in the phase that a mark opened.
	Unseen(after evidence.Mark) bool
}

type realTime struct{}

func (realTime) Now() time.Time            { return time.Now() }
func (realTime) Recorded() bool            { return false }
func (realTime) Unseen(evidence.Mark) bool { return false }

func (realTime) SleepUntil(ctx context.Context, when time.Time) error {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(when)):
	}
	return ctx.Err()
}

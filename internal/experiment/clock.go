package experiment

import (
	"context"
	"maps"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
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
	return sleep.For(ctx, time.Until(when))
}

// gapTolerance is how much later than planned a sample may end before that counts as a gap.
const gapTolerance = 1500 * time.Millisecond

// A clock dates samples, and notices when they come too late.
type clock struct {
	time   Time
	origin time.Time
	// began and ended belong to the last sample. Counting from end to end leaves no time out.
	began, ended time.Time
	// resumed is true until the first sample after another process's last.
	resumed bool
	// read is when each known field was last in a sample.
	read map[string]time.Time
}

func resume(t Time, record evidence.Record) clock {
	// Going through Now gives the origin a monotonic reading.
	now := t.Now()
	c := clock{time: t, origin: now.Add(-now.Sub(record.Started)), ended: now, read: map[string]time.Time{}}
	begun, phase := record.Find(evidence.Begun, 0)
	if n := len(record.Observations); n > 0 {
		begun.At = max(begun.At, record.Observations[n-1].To)
	}
	if phase > 0 || len(record.Observations) > 0 {
		c.began = c.origin.Add(begun.At.Std())
		c.ended, c.resumed = c.began, true
	}
	return c
}

func (c *clock) now() evidence.Millis { return c.date(c.time.Now()) }

func (c *clock) date(t time.Time) evidence.Millis { return millis(t.Sub(c.origin)) }

// restart begins a period of observation, so that the time before it does not count as a gap.
func (c *clock) restart() {
	c.ended, c.resumed = c.time.Now(), false
	clear(c.read)
}

// end notes the end of a sample. It returns the time since the last one if that was too long, or else the
// fields that had gone unread for too long.
func (c *clock) end(sample field.Set, whole bool, interval time.Duration) (gap evidence.Millis, delays map[string]evidence.Millis) {
	now, limit := c.time.Now(), interval+gapTolerance
	if away := now.Sub(c.ended); !c.time.Recorded() && (c.resumed || away > limit) {
		gap = max(1, millis(away))
		clear(c.read)
	}
	c.ended, c.resumed = now, false
	delays = map[string]evidence.Millis{}
	for name := range sample {
		if last, known := c.read[name]; known && !c.time.Recorded() && now.Sub(last) > limit {
			delays[name] = millis(now.Sub(last))
		}
		c.read[name] = now
	}
	if whole {
		maps.DeleteFunc(c.read, func(_ string, last time.Time) bool { return !last.Equal(now) })
	}
	return gap, delays
}

func millis(d time.Duration) evidence.Millis { return evidence.Millis(d.Milliseconds()) }

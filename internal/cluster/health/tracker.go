package health

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

const (
	// askAgainAfter abandons a question, since its connection may be dead while the part is back.
	askAgainAfter = 10 * time.Second
	// mostOutages bounds what one part adds to the worker's memory and to evidence.
	mostOutages = 32
)

// A tracker holds one part's outages.
type tracker struct {
	Part

	mu sync.Mutex
	// waitingSince is when the oldest question since the last answer was asked. It is zero if there is none.
	waitingSince time.Time
	past         []interval
}

type interval struct{ from, to time.Time }

func (t *tracker) follow(ctx context.Context) {
	defer t.endWait()
	for ctx.Err() == nil {
		t.beginWait()
		t.ask(ctx, askAgainAfter)
		_ = sleep(ctx, t.Every) // the loop sees the context's end
	}
}

// askNow returns once the part has answered, or has been silent for long enough to make an outage.
func (t *tracker) askNow(ctx context.Context) {
	for ctx.Err() == nil {
		left := t.Patience - time.Since(t.beginWait())
		if left <= 0 || t.ask(ctx, left) {
			return
		}
		_ = sleep(ctx, min(t.Every, t.Patience-time.Since(t.beginWait()))) // the loop sees the context's end
	}
}

func (t *tracker) ask(ctx context.Context, within time.Duration) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	if t.Ask(ctx) != nil {
		return false
	}
	t.endWait()
	return true
}

func (t *tracker) beginWait() (since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waitingSince.IsZero() {
		t.waitingSince = time.Now()
	}
	return t.waitingSince
}

func (t *tracker) endWait() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if outage, overdue := t.overdue(); overdue {
		t.past = append(t.past, outage)
	}
	t.waitingSince = time.Time{}
	if len(t.past) > mostOutages {
		// Joining the two oldest errs on the side of withholding blame.
		t.past[1].from = t.past[0].from
		t.past = slices.Delete(t.past, 0, 1)
	}
}

// overdue needs the lock. The part may have stopped at any time in the pause before the question.
func (t *tracker) overdue() (outage interval, is bool) {
	now := time.Now()
	return interval{t.waitingSince.Add(-t.Every), now}, !t.waitingSince.IsZero() && now.Sub(t.waitingSince) >= t.Patience
}

func (t *tracker) since(origin time.Time) (outages []evidence.Outage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	offset := func(at time.Time) evidence.Millis { return evidence.Millis(max(0, at.Sub(origin).Milliseconds())) }
	for _, outage := range t.past {
		if outage.to.After(origin) {
			outages = append(outages, evidence.Outage{Part: t.Name, From: offset(outage.from), To: offset(outage.to)})
		}
	}
	if outage, overdue := t.overdue(); overdue {
		outages = append(outages, evidence.Outage{Part: t.Name, From: offset(outage.from), To: offset(outage.to), Ongoing: true})
	}
	return outages
}

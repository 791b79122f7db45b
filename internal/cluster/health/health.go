// Package health records outages of the test's own infrastructure, so that the candidate is not blamed for them.
package health

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/evidence"
)

// A Part is one piece of infrastructure, with its health check.
type Part struct {
	// Name is for people, such as "the API server".
	Name  string
	Check func(context.Context) error
	// Interval is the pause between two checks.
	Interval time.Duration
	// Threshold is how long checks may fail or hang before that counts as an outage. A machine that is merely
	// busy must stay well within it.
	Threshold time.Duration
}

// Worker checks this process with a short sleep, which ends late if the process was stopped or starved.
func Worker(threshold time.Duration) Part {
	return Part{Name: "Shakedown's worker", Threshold: threshold, Check: func(ctx context.Context) error { return sleep.For(ctx, threshold/10) }}
}

// A Monitor checks its parts while it has at least one watcher, and keeps their outages afterwards. It is safe
// for concurrent use.
type Monitor struct {
	parts []*tracker

	mu       sync.Mutex
	watchers int
	stop     func()
}

// NewMonitor starts no checks. Outages are listed in the order of parts, so put each before those that depend on it.
func NewMonitor(parts ...Part) *Monitor {
	m := &Monitor{}
	for _, part := range parts {
		m.parts = append(m.parts, &tracker{Part: part})
	}
	return m
}

// Watch keeps the checks running until release is called. All watchers share the same checks.
func (m *Monitor) Watch() (release func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers++
	if m.watchers == 1 {
		ctx, cancel := context.WithCancel(context.Background())
		var checking sync.WaitGroup
		for _, part := range m.parts {
			checking.Go(func() { part.follow(ctx) })
		}
		m.stop = func() { cancel(); checking.Wait() }
	}
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.watchers--
		if m.watchers == 0 {
			m.stop()
		}
	})
}

// Outages lists the outages since origin, with times relative to it. It checks every part once more, so that the
// answer covers the present. That takes at most the longest threshold.
func (m *Monitor) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	defer m.Watch()()
	found := make([][]evidence.Outage, len(m.parts))
	var checking sync.WaitGroup
	for i, part := range m.parts {
		checking.Go(func() {
			part.checkNow(ctx)
			found[i] = part.since(origin)
		})
	}
	checking.Wait()
	return slices.Concat(found...)
}

const (
	// checkTimeout abandons a check, since its connection may be dead although the part has recovered.
	checkTimeout = 10 * time.Second
	// maxOutages bounds what one part adds to the worker's memory and to evidence.
	maxOutages = 32
)

// A tracker holds one part's outages.
type tracker struct {
	Part

	mu sync.Mutex
	// waitingSince is when the first check since the last success began. It is zero if there is none.
	waitingSince time.Time
	past         []interval
}

type interval struct{ from, to time.Time }

func (t *tracker) follow(ctx context.Context) {
	defer t.endWait()
	for ctx.Err() == nil {
		t.beginWait()
		t.check(ctx, checkTimeout)
		_ = sleep.For(ctx, t.Interval) // the loop sees the context's end
	}
}

// checkNow returns once a check has succeeded, or the part has failed for long enough to count as an outage.
func (t *tracker) checkNow(ctx context.Context) {
	for ctx.Err() == nil {
		left := t.Threshold - time.Since(t.beginWait())
		if left <= 0 || t.check(ctx, left) {
			return
		}
		_ = sleep.For(ctx, min(t.Interval, t.Threshold-time.Since(t.beginWait()))) // the loop sees the context's end
	}
}

func (t *tracker) check(ctx context.Context, within time.Duration) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	if t.Check(ctx) != nil {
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
	if len(t.past) > maxOutages {
		// Merging the two oldest overstates the outage, which can never put blame on the candidate.
		t.past[1].from = t.past[0].from
		t.past = slices.Delete(t.past, 0, 1)
	}
}

// overdue returns the outage in progress, if any. The caller must hold the lock. The outage starts one interval
// before the first failed check, since the part may have stopped at any time in that pause.
func (t *tracker) overdue() (outage interval, is bool) {
	now := time.Now()
	return interval{t.waitingSince.Add(-t.Interval), now}, !t.waitingSince.IsZero() && now.Sub(t.waitingSince) >= t.Threshold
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

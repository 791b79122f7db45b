// Package health records outages of the test's own infrastructure, so that the candidate is not blamed for them.
package health

import (
	"context"
	"slices"
	"sync"
	"time"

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
	return Part{Name: "Shakedown's worker", Threshold: threshold, Check: func(ctx context.Context) error { return sleep(ctx, threshold/10) }}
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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

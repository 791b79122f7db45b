// Package health keeps the times in which a part of the test's own machinery did not answer, so that
// the candidate is not blamed for them.
package health

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

// A Part is one piece of machinery, and how to ask whether it works.
type Part struct {
	// Name is for people, such as "the API server".
	Name string
	Ask  func(context.Context) error
	// Every is the pause between two questions.
	Every time.Duration
	// Patience is how long the part may give errors or no answer before that is an outage. A busy machine
	// must stay well within it.
	Patience time.Duration
}

// Worker is this process. It asks for a short sleep, which ends late if the process was stopped or starved.
func Worker(patience time.Duration) Part {
	return Part{Name: "Shakedown's worker", Patience: patience, Ask: func(ctx context.Context) error { return sleep(ctx, patience/10) }}
}

// A Monitor asks its parts for as long as anyone watches, and remembers their outages after that too.
// It is safe for concurrent use.
type Monitor struct {
	parts []*tracker

	mu       sync.Mutex
	watchers int
	stop     func()
}

// NewMonitor asks nothing yet. List a part before those that are reached through it, since outages come in that order.
func NewMonitor(parts ...Part) *Monitor {
	m := &Monitor{}
	for _, part := range parts {
		m.parts = append(m.parts, &tracker{Part: part})
	}
	return m
}

// Watch keeps the monitor asking until release is called. All who watch share the same questions.
func (m *Monitor) Watch() (release func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers++
	if m.watchers == 1 {
		ctx, cancel := context.WithCancel(context.Background())
		var asking sync.WaitGroup
		for _, part := range m.parts {
			asking.Go(func() { part.follow(ctx) })
		}
		m.stop = func() { cancel(); asking.Wait() }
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

// Outages lists the outages since origin, with times relative to it. It asks every part once more, so
// the answer covers the present. That takes at most the longest patience.
func (m *Monitor) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	defer m.Watch()()
	found := make([][]evidence.Outage, len(m.parts))
	var asking sync.WaitGroup
	for i, part := range m.parts {
		asking.Go(func() {
			part.askNow(ctx)
			found[i] = part.since(origin)
		})
	}
	asking.Wait()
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

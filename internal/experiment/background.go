package experiment

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

const (
	// idleTimeout is how long background sampling goes on when no step comes.
	idleTimeout = 10 * time.Second
	// timeToFinish is how long a step waits for a background sample. By then one with a slow probe has reported on the others.
	timeToFinish = time.Second
	// renewEvery leaves room for several missed renewals within the rig's 30-second lease.
	renewEvery = 5 * time.Second
)

// The sampler takes samples whenever no step does: during slow work, and while Temporal hands over from
// one activity to the next. Without it, a check could break unseen at those times.
type sampler struct {
	// running counts the steps at work, and paused those of them that take their own samples.
	running, paused int
	lastStepEnded   time.Time
	// stopped is true once the last observation has been made.
	stopped   bool
	interrupt context.CancelFunc
}

func (b sampler) needed() bool {
	return !b.stopped && b.paused == 0 && (b.running > 0 || time.Since(b.lastStepEnded) < idleTimeout)
}

func (s *Session) keepSampling(ctx context.Context) {
	for wake := time.Now(); s.Time.SleepUntil(ctx, wake) == nil; {
		if wake = s.due(); time.Now().Before(wake) {
			continue
		}
		wake = time.Now().Add(s.interval())
		sampling, interrupt := context.WithCancel(ctx)
		var needed bool
		s.locked(func() { needed, s.sampler.interrupt = s.sampler.needed(), interrupt })
		if needed && s.marked(evidence.Begun, 0) {
			// An error that is no finding shows as a gap, and must not stop a restoration.
			_ = s.note(sampling, s.sample(sampling))
		}
		interrupt()
	}
}

// updateSampler also ends a background sample that is no longer needed. While the experiment goes on, the sample gets time to
// finish: what the application has answered, it may never say again.
func (s *Session) updateSampler(change func(*sampler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.sampler)
	switch b := s.sampler; {
	case b.needed() || b.interrupt == nil:
	case b.stopped:
		b.interrupt()
	default:
		time.AfterFunc(timeToFinish, b.interrupt)
	}
}

// pauseSampler lets a step take its own samples, until it calls resume.
func (s *Session) pauseSampler() (resume func()) {
	s.updateSampler(func(b *sampler) { b.paused++ })
	return func() { s.updateSampler(func(b *sampler) { b.paused-- }) }
}

func (s *Session) stopSampler() { s.updateSampler(func(b *sampler) { b.stopped = true }) }

// keepRenewing runs only while a step does. If the worker dies, the lease expires and the fault undoes itself.
func (f Fault) keepRenewing(ctx context.Context) {
	s := f.session
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var due bool
		s.locked(func() { due = time.Since(s.renewed[f.rules.ID]) > renewEvery })
		if !due || !f.marked(evidence.Applied) || f.marked(evidence.Restoring) {
			return
		}
		j, err := f.journal.Read()
		if err == nil && s.note(ctx, f.own(s.env.Renew(ctx, j.Plan))) == nil {
			s.locked(func() { s.renewed[f.rules.ID] = time.Now() })
		}
	}, time.Second)
}

// inBackground runs functions until stop is called, which waits for them.
func inBackground(ctx context.Context, all ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, run := range all {
		running.Go(func() { run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

package experiment

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// renewEvery leaves room for several missed renewals within the rig's 30-second lease.
const renewEvery = 5 * time.Second

// guardedLooks is how often a before value is asked for where the contract says that it may be missing.
const guardedLooks = 3

// Prepare waits for the gate, picks the exact target and journals how to undo the fault. It changes nothing.
func (s *Session) Prepare(ctx context.Context) (api.Progress, error) {
	return s.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if j.Reached(journal.Prepared) {
			return nil
		}
		if s.Rules.Fault.Gated {
			if err := s.prove(ctx, s.Rules.Fault.Within.Std(), s.env.AwaitGate); err != nil {
				return err
			}
		}
		named, err := s.victim(ctx)
		if err != nil {
			return err
		}
		plan, err := s.env.Plan(ctx, named)
		if err != nil {
			return err
		}
		return s.advance(journal.Prepared, plan)
	})
}

// victim waits for the application to name a pod. Its name has been reduced like any other string.
func (s *Session) victim(ctx context.Context) (named func(pod string) bool, err error) {
	if s.Victim == "" {
		return nil, nil
	}
	if err := s.look(ctx, false); err != nil {
		return nil, err
	}
	var name string
	err = s.within(ctx, s.Rules.Fault.Within.Std(), func(t judge.Trace) bool {
		value, _ := expr.Eval(s.Victim, t.Latest())
		name, _ = value.Native().(string)
		return !s.Policy.Matches(name, "") && name != ""
	})
	return func(pod string) bool { return s.Policy.Matches(name, pod) }, err
}

// Inject checks every identity again, and applies the fault.
func (s *Session) Inject(ctx context.Context) (api.Progress, error) {
	return s.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if s.marked(evidence.Applied, 0) {
			return nil
		}
		if !j.Reached(journal.Injecting) {
			if err := s.revalidate(ctx, j.Plan); err != nil {
				return err
			}
		}
		if err := s.advance(journal.Injecting, nil); err != nil {
			return err
		}
		return s.prove(ctx, s.Rules.Fault.Within.Std(), func(ctx context.Context) error {
			held, err := s.env.Inject(ctx, j.Plan)
			if err != nil {
				return err
			}
			crashpoint.At(s.Journal.Experiment, "injected")
			s.mark(evidence.Applied, 0)
			return s.update(func(record *evidence.Record) { record.GateHeld = held })
		})
	})
}

func (s *Session) revalidate(ctx context.Context, plan Plan) error {
	if !s.marked(evidence.Injecting, 0) {
		if err := s.lookBefore(ctx); err != nil {
			return err
		}
	}
	// The identities come last, to leave the least time between their check and the mutation.
	if err := s.env.Revalidate(ctx, s.snapshot().Identity, plan); err != nil {
		return err
	}
	if findings := s.trace().ConfirmedBeforeFault(); len(findings) > 0 {
		return findings[0]
	}
	s.mark(evidence.Injecting, 0)
	return s.advance(journal.Revalidated, nil)
}

// lookBefore takes the observation that before reads, again and again while one of its values is unknown.
func (s *Session) lookBefore(ctx context.Context) error {
	// A container's count of OOM kills goes with it, so this may be the last chance to read it.
	if err := s.look(ctx, s.Rules.Fault.Kind.Traits().EndsContainers); err != nil {
		return err
	}
	looks := 0
	return s.within(ctx, s.Rules.Fault.Within.Std(), func(t judge.Trace) bool {
		looks++
		needed, guarded := t.BeforeUnknown()
		return len(needed) == 0 && (looks >= guardedLooks || len(guarded) == 0 && len(t.ConfirmedBeforeFault()) == 0)
	})
}

// Confirm measures that the fault took effect, and opens its window.
func (s *Session) Confirm(ctx context.Context) (api.Progress, error) {
	return s.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if !j.Reached(journal.Activated) {
			if err := s.confirm(ctx, j.Plan); err != nil {
				return err
			}
		}
		s.mark(evidence.Activated, 0)
		// This observation shows whether the fault met the operation at work.
		return s.look(ctx, false)
	})
}

// Hold leaves the fault in force until its time is up.
func (s *Session) Hold(ctx context.Context) (api.Progress, error) {
	return s.attend(ctx, func(ctx context.Context) error {
		return s.until(ctx, func(t judge.Trace) bool { return !t.MustHold() || s.decided(t) }, nil)
	})
}

func (s *Session) confirm(ctx context.Context, plan Plan) error {
	if err := s.hear(ctx, judge.Trace.GateStillClosed); err != nil {
		return err
	}
	var proof evidence.Proof
	err := s.prove(ctx, s.Rules.Fault.Within.Std(), func(ctx context.Context) (err error) {
		proof, err = s.env.Confirm(ctx, plan)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.hear(ctx, judge.Trace.Unconfirmed); err != nil {
		return err
	}
	s.mu.Lock()
	s.record.Activation = &proof
	s.mu.Unlock()
	return s.advance(journal.Activated, nil)
}

// prove gives the environment a limited time for a measurement.
func (s *Session) prove(ctx context.Context, limit time.Duration, measure func(context.Context) error) error {
	s.catchUp()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return measure(ctx)
}

// hear waits for the application's own word on the fault.
func (s *Session) hear(ctx context.Context, missing func(judge.Trace) verdict.Findings) error {
	if err := s.within(ctx, s.Rules.Fault.Within.Std(), func(t judge.Trace) bool { return len(missing(t)) == 0 }); err != nil {
		return err
	}
	if findings := missing(s.trace()); len(findings) > 0 {
		return findings[0]
	}
	return nil
}

// renew keeps the lease alive only while some step is at work. When nobody is, the fault undoes itself.
func (s *Session) renew(ctx context.Context) {
	for ctx.Err() == nil {
		s.mu.Lock()
		due := time.Since(s.renewed) > renewEvery
		s.mu.Unlock()
		if due && s.marked(evidence.Applied, 0) && !s.marked(evidence.Restoring, 0) {
			j, err := s.Journal.Read()
			if err == nil && s.note(ctx, s.env.Renew(ctx, j.Plan)) == nil {
				s.mu.Lock()
				s.renewed = time.Now()
				s.mu.Unlock()
			}
		}
		_ = realTime{}.SleepUntil(ctx, time.Now().Add(time.Second))
	}
}

func (s *Session) withJournal(ctx context.Context, work func(context.Context, journal.Journal) error) (api.Progress, error) {
	return s.attend(ctx, func(ctx context.Context) error {
		j, err := s.Journal.Read()
		if err != nil {
			return err
		}
		s.follow(j)
		return work(ctx, j)
	})
}

func (s *Session) advance(to journal.State, plan Plan) error {
	// What led to the state is saved first, so that a crash cannot leave the journal ahead of its proof.
	if err := s.save(); err != nil {
		return err
	}
	j, err := s.Journal.advance(to, plan, s.Time.Now())
	if err == nil {
		s.follow(j)
	}
	return err
}

// follow copies the journal's transitions into the record.
func (s *Session) follow(j journal.Journal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.Journal = j.Transitions
}

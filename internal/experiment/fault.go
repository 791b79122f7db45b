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

// guardedSamples is how many samples wait for a before value that the contract says may be missing.
const guardedSamples = 3

// Prepare waits for the gate, picks the exact target and journals how to undo the fault. It changes nothing.
func (s *Session) Prepare(ctx context.Context) (api.Progress, error) {
	return s.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if j.Reached(journal.Prepared) {
			return nil
		}
		if s.Rules.Fault.Gated {
			limited, cancel := s.withTimeout(ctx, s.Rules.Fault.Within.Std())
			defer cancel()
			if err := s.env.AwaitGate(limited); err != nil {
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

// victim waits for the application to name a pod. The name is hashed like any other string, so it can only be matched.
func (s *Session) victim(ctx context.Context) (named func(pod string) bool, err error) {
	if s.Victim == "" {
		return nil, nil
	}
	if err := s.observeOnce(ctx); err != nil {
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
		limited, cancel := s.withTimeout(ctx, s.Rules.Fault.Within.Std())
		defer cancel()
		held, err := s.env.Inject(limited, j.Plan)
		if err != nil {
			return err
		}
		crashpoint.At(s.Journal.Experiment, "injected")
		s.mark(evidence.Applied, 0)
		s.locked(func() { s.record.GateHeld = held })
		return s.save()
	})
}

func (s *Session) revalidate(ctx context.Context, plan Plan) error {
	if !s.marked(evidence.Injecting, 0) {
		if err := s.sampleBefore(ctx); err != nil {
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

// sampleBefore takes the observation that `before` refers to, and repeats it while one of its values is unknown.
func (s *Session) sampleBefore(ctx context.Context) error {
	if err := s.observeOnce(ctx); err != nil {
		return err
	}
	samples := 0
	return s.within(ctx, s.Rules.Fault.Within.Std(), func(t judge.Trace) bool {
		samples++
		needed, guarded := t.BeforeUnknown()
		return len(needed) == 0 && (samples >= guardedSamples || len(guarded) == 0 && len(t.ConfirmedBeforeFault()) == 0)
	})
}

// Confirm measures that the fault took effect, and starts the window in which it is in force.
func (s *Session) Confirm(ctx context.Context) (api.Progress, error) {
	return s.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if !j.Reached(journal.Activated) {
			if err := s.confirm(ctx, j.Plan); err != nil {
				return err
			}
		}
		s.mark(evidence.Activated, 0)
		// This observation shows whether the fault met the operation at work.
		return s.observeOnce(ctx)
	})
}

// Hold leaves the fault in force until its time is up.
func (s *Session) Hold(ctx context.Context) (api.Progress, error) {
	return s.perform(ctx, func(ctx context.Context) error {
		return s.until(ctx, func(t judge.Trace) bool { return !t.MustHold() || s.decided(t) })
	})
}

func (s *Session) confirm(ctx context.Context, plan Plan) error {
	if err := s.awaitConditions(ctx, judge.Trace.GateStillClosed); err != nil {
		return err
	}
	limited, cancel := s.withTimeout(ctx, s.Rules.Fault.Within.Std())
	defer cancel()
	proof, err := s.env.Confirm(limited, plan)
	if err != nil {
		return err
	}
	if err := s.awaitConditions(ctx, judge.Trace.Unconfirmed); err != nil {
		return err
	}
	s.locked(func() { s.record.Activation = &proof })
	return s.advance(journal.Activated, nil)
}

// withTimeout limits one call to the environment. A replay first catches up with what was seen before it.
func (s *Session) withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	s.catchUp()
	return context.WithTimeout(ctx, limit)
}

// awaitConditions observes until the scenario's own conditions on the fault hold, or returns the first that does not.
func (s *Session) awaitConditions(ctx context.Context, missing func(judge.Trace) verdict.Findings) error {
	if err := s.within(ctx, s.Rules.Fault.Within.Std(), func(t judge.Trace) bool { return len(missing(t)) == 0 }); err != nil {
		return err
	}
	if findings := missing(s.trace()); len(findings) > 0 {
		return findings[0]
	}
	return nil
}

// withJournal is perform for a step of the fault. The record keeps a copy of the transitions, for the evidence.
func (s *Session) withJournal(ctx context.Context, work func(context.Context, journal.Journal) error) (api.Progress, error) {
	return s.perform(ctx, func(ctx context.Context) error {
		j, err := s.Journal.Read()
		if err != nil {
			return err
		}
		s.locked(func() { s.record.Journal = j.Transitions })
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
		s.locked(func() { s.record.Journal = j.Transitions })
	}
	return err
}

package experiment

import (
	"context"
	"slices"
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

// A Fault is one use of one of a session's faults. It has a journal of its own.
type Fault struct {
	session *Session
	rules   evidence.FaultRules
	journal JournalFile
}

// Fault returns one of the faults in the session's rules, by its ID.
func (s *Session) Fault(id string) Fault {
	f, all := Fault{session: s, rules: evidence.FaultRules{ID: id}, journal: s.Journal.Of(id)}, s.Rules.AllFaults()
	if i := slices.IndexFunc(all, func(rules evidence.FaultRules) bool { return rules.ID == id }); i >= 0 {
		f.rules = all[i]
	}
	return f
}

func (s *Session) faults() (all []Fault) {
	for _, rules := range s.Rules.AllFaults() {
		all = append(all, s.Fault(rules.ID))
	}
	return all
}

// Prepare waits for the gate, picks the exact target and journals how to undo the fault. It changes nothing.
func (f Fault) Prepare(ctx context.Context) (api.Progress, error) {
	return f.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if j.Reached(journal.Prepared) {
			return nil
		}
		if f.rules.Gated {
			limited, cancel := f.session.withTimeout(ctx, f.rules.Within.Std())
			defer cancel()
			if err := f.session.env.AwaitGate(limited, f.rules.ID); err != nil {
				return err
			}
		}
		named, err := f.victim(ctx)
		if err != nil {
			return err
		}
		plan, err := f.session.env.Plan(ctx, f.rules.ID, named)
		if err != nil {
			return err
		}
		return f.advance(journal.Prepared, plan)
	})
}

// victim waits for the application to name a pod. The name is hashed like any other string, so it can only be matched.
func (f Fault) victim(ctx context.Context) (named func(pod string) bool, err error) {
	s, source := f.session, f.session.Victims[f.rules.ID]
	if source == "" {
		return nil, nil
	}
	if err := s.observeOnce(ctx); err != nil {
		return nil, err
	}
	var name string
	err = s.within(ctx, f.rules.Within.Std(), func(t judge.Trace) bool {
		value, _ := expr.Eval(source, t.Latest())
		name, _ = value.Native().(string)
		return !s.Policy.Matches(name, "") && name != ""
	})
	return func(pod string) bool { return s.Policy.Matches(name, pod) }, err
}

// Inject checks every identity again, and applies the fault.
func (f Fault) Inject(ctx context.Context) (api.Progress, error) {
	return f.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if f.marked(evidence.Applied) {
			return nil
		}
		if !j.Reached(journal.Injecting) {
			if err := f.revalidate(ctx, j.Plan); err != nil {
				return err
			}
		}
		if err := f.advance(journal.Injecting, nil); err != nil {
			return err
		}
		limited, cancel := f.session.withTimeout(ctx, f.rules.Within.Std())
		defer cancel()
		held, err := f.session.env.Inject(limited, j.Plan)
		if err != nil {
			return err
		}
		crashpoint.At(f.journal.Experiment, "injected")
		f.mark(evidence.Applied)
		f.change(func(r *evidence.FaultRecord) { r.GateHeld = held })
		return f.session.save()
	})
}

func (f Fault) revalidate(ctx context.Context, plan Plan) error {
	s := f.session
	if !f.marked(evidence.Injecting) {
		if err := f.sampleBefore(ctx); err != nil {
			return err
		}
	}
	// The identities come last, to leave the least time between their check and the mutation.
	repinned, err := s.env.Revalidate(ctx, s.snapshot().Identity, plan)
	if err != nil {
		return err
	}
	if findings := s.trace().Fault(f.rules).ConfirmedBeforeFault(); len(findings) > 0 {
		return findings[0]
	}
	f.change(func(r *evidence.FaultRecord) { r.Repinned = repinned })
	f.mark(evidence.Injecting)
	return f.advance(journal.Revalidated, nil)
}

// sampleBefore takes the observation that `before` refers to, and repeats it while one of its values is unknown.
func (f Fault) sampleBefore(ctx context.Context) error {
	if err := f.session.observeOnce(ctx); err != nil {
		return err
	}
	samples := 0
	return f.session.within(ctx, f.rules.Within.Std(), func(t judge.Trace) bool {
		samples++
		needed, guarded := t.BeforeUnknown()
		return len(needed) == 0 && (samples >= guardedSamples || len(guarded) == 0 && len(t.Fault(f.rules).ConfirmedBeforeFault()) == 0)
	})
}

// Confirm measures that the fault took effect, and starts the window in which it is in force.
func (f Fault) Confirm(ctx context.Context) (api.Progress, error) {
	return f.withJournal(ctx, func(ctx context.Context, j journal.Journal) error {
		if !j.Reached(journal.Activated) {
			if err := f.confirm(ctx, j.Plan); err != nil {
				return err
			}
		}
		f.mark(evidence.Activated)
		// This observation shows whether the fault met the operation at work.
		return f.session.observeOnce(ctx)
	})
}

// Hold leaves the fault in force until its time is up.
func (f Fault) Hold(ctx context.Context) (api.Progress, error) {
	return f.withJournal(ctx, func(ctx context.Context, _ journal.Journal) error {
		return f.session.until(ctx, func(t judge.Trace) bool { return !t.Fault(f.rules).MustHold() || f.session.decided(t) })
	})
}

func (f Fault) confirm(ctx context.Context, plan Plan) error {
	if err := f.awaitConditions(ctx, judge.FaultTrace.GateStillClosed); err != nil {
		return err
	}
	limited, cancel := f.session.withTimeout(ctx, f.rules.Within.Std())
	defer cancel()
	proof, err := f.session.env.Confirm(limited, plan)
	if err != nil {
		return err
	}
	if err := f.awaitConditions(ctx, judge.FaultTrace.Unconfirmed); err != nil {
		return err
	}
	f.change(func(r *evidence.FaultRecord) { r.Activation = &proof })
	return f.advance(journal.Activated, nil)
}

// withTimeout limits one call to the environment. A replay first catches up with what was seen before it.
func (s *Session) withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	s.catchUp()
	return context.WithTimeout(ctx, limit)
}

// awaitConditions observes until the scenario's own conditions on the fault hold, or returns the first that does not.
func (f Fault) awaitConditions(ctx context.Context, missing func(judge.FaultTrace) verdict.Findings) error {
	if err := f.session.within(ctx, f.rules.Within.Std(), func(t judge.Trace) bool { return len(missing(t.Fault(f.rules))) == 0 }); err != nil {
		return err
	}
	if findings := missing(f.session.trace().Fault(f.rules)); len(findings) > 0 {
		return findings[0]
	}
	return nil
}

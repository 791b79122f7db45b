package experiment

import (
	"context"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Deploy installs the candidate in a namespace of its own.
func (s *Session) Deploy(ctx context.Context) (api.Progress, error) {
	return s.perform(ctx, func(ctx context.Context) error {
		findings, err := s.env.Deploy(ctx)
		if err != nil {
			return err
		}
		for i := range findings {
			// The same build became ready in the deploy stage, so this is no verdict on it.
			if findings[i].Code == verdict.DeployFailed {
				findings[i].Code = verdict.UnhealthyBeforeFault
			}
		}
		return s.find(findings...)
	})
}

// Preflight pins every identity. Except in a control, the steps may begin after it.
func (s *Session) Preflight(ctx context.Context) (api.Progress, error) {
	return s.perform(ctx, func(ctx context.Context) error {
		if s.snapshot().Identity.NamespaceUID == "" {
			identity, err := s.env.Preflight(ctx)
			if err != nil {
				return err
			}
			s.locked(func() { s.record.Identity = identity })
			if err := s.save(); err != nil {
				return err
			}
		}
		if s.Control {
			return nil
		}
		return s.begin(ctx, evidence.Begun)
	})
}

// RunUnharmed takes a control through the operation with no fault, to show that it takes the fault to break it.
func (s *Session) RunUnharmed(ctx context.Context) (api.Progress, error) {
	p, err := s.perform(ctx, func(ctx context.Context) error {
		if s.marked(evidence.Begun, 0) {
			return nil
		}
		if err := s.passUnharmed(ctx); err != nil || len(s.trace().ControlFailsWithoutFault()) > 0 {
			return err
		}
		return s.begin(ctx, evidence.Begun)
	})
	if !s.marked(evidence.Begun, 0) {
		p.Next = api.Stop
	}
	return p, err
}

func (s *Session) passUnharmed(ctx context.Context) error {
	// A retry may find the environment in the next pass already, and would start the operation into it.
	if s.trace().Unharmed().Over() {
		return nil
	}
	if err := s.begin(ctx, evidence.Unharmed); err != nil {
		return err
	}
	for _, alias := range judge.UnharmedOperations(s.Rules) {
		if err := s.env.Start(ctx, alias); err != nil {
			return err
		}
	}
	s.locked(s.clock.restart)
	if err := s.settle(ctx, judge.Trace.Unharmed); err != nil {
		return err
	}
	return s.save()
}

func (s *Session) begin(ctx context.Context, pass evidence.Event) error {
	if err := s.env.Begin(ctx, pass); err != nil {
		return err
	}
	if !s.marked(pass, 0) {
		s.locked(s.clock.restart)
	}
	s.mark(pass, 0)
	return s.save()
}

// Start begins a step's operation, which goes on beside the later steps.
func (s *Session) Start(ctx context.Context, step int) (api.Progress, error) {
	return s.step(ctx, step, func(ctx context.Context) error { return s.env.Start(ctx, s.Rules.Steps[step-1].Alias) })
}

// Do takes a step's action.
func (s *Session) Do(ctx context.Context, step int) (api.Progress, error) {
	return s.step(ctx, step, func(ctx context.Context) error { return s.env.Do(ctx, step) })
}

// Watch observes until a wait or keep step has its answer.
func (s *Session) Watch(ctx context.Context, step int) (api.Progress, error) {
	return s.step(ctx, step, func(ctx context.Context) error {
		return s.until(ctx, func(t judge.Trace) bool { return t.Decided(step) || s.halted() })
	})
}

func (s *Session) step(ctx context.Context, step int, work func(context.Context) error) (api.Progress, error) {
	return s.perform(ctx, func(ctx context.Context) error {
		if s.marked(evidence.StepEnded, step) {
			return nil
		}
		s.mark(evidence.StepBegun, step)
		if err := work(ctx); err != nil {
			return err
		}
		s.mark(evidence.StepEnded, step)
		return nil
	})
}

// Converge observes until the system is at rest, or the deadline has passed.
func (s *Session) Converge(ctx context.Context) (api.Progress, error) {
	return s.perform(ctx, func(ctx context.Context) error {
		defer s.pauseSampler()()
		s.mark(evidence.Converging, 0)
		if err := s.settle(ctx, judge.Trace.Converging); err != nil {
			return err
		}
		if !s.halted() && s.trace().AwaitsLateEffects(s.Control) {
			s.mark(evidence.Settled, 0)
		} else {
			s.stopSampler()
		}
		return nil
	})
}

// WatchQuiet observes the settled system for late effects, such as those of a retry timer.
func (s *Session) WatchQuiet(ctx context.Context) (api.Progress, error) {
	return s.perform(ctx, func(ctx context.Context) error {
		defer s.pauseSampler()()
		err := s.until(ctx, func(t judge.Trace) bool { return t.QuietOver() || s.decided(t) })
		if err == nil {
			s.stopSampler()
		}
		return err
	})
}

// Teardown asks for the environment's removal.
func (s *Session) Teardown(ctx context.Context) error { return s.env.Teardown(ctx) }

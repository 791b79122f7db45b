package experiment

import (
	"context"
	"slices"
	"time"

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

// Judge closes the record, adding what only the workflow knows, such as a cancellation.
func (s *Session) Judge(ctx context.Context, known verdict.Findings) (api.ExperimentResult, error) {
	s.stopSampler()
	s.mark(evidence.Ended, 0)
	s.readTraffic(ctx)
	outages := s.env.Outages(ctx, s.clock.origin)
	// Kubernetes warnings are informational, so failing to read them does not change the verdict.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	warnings, _ := s.env.Warnings(ctx)
	s.locked(func() { s.record.Outages, s.record.Warnings = slices.Concat(s.record.Outages, outages), warnings })
	if err := s.find(known...); err != nil {
		return api.ExperimentResult{}, err
	}
	return judge.Conclude(s.Rules, s.snapshot(), s.Control), nil
}

// readTraffic adds the traffic to the record. The judge misses it only where the verdict depends on it.
func (s *Session) readTraffic(ctx context.Context) {
	record := s.snapshot()
	if record.Traffic != nil || !s.marked(evidence.Begun, 0) {
		return
	}
	var rest time.Duration
	if settled, phase := record.Find(evidence.Settled, 0); phase > 0 {
		rest = s.Time.Now().Sub(s.clock.origin) - settled.At.Std()
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	traffic, _ := s.env.Traffic(ctx, rest, s.Policy.Hash)
	s.locked(func() { s.record.Traffic = traffic })
}

// Teardown asks for the environment's removal.
func (s *Session) Teardown(ctx context.Context) error { return s.env.Teardown(ctx) }

// Diagnose returns the ends of the application's logs, which must stay on this machine.
func (s *Session) Diagnose(ctx context.Context) (string, error) { return s.env.Diagnose(ctx) }

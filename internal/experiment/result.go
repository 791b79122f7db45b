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

// Judge closes the record, adding what only the workflow knows, such as a cancellation.
func (s *Session) Judge(ctx context.Context, known verdict.Findings) (api.ExperimentResult, error) {
	s.stopSampler()
	s.mark(evidence.Ended, 0)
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

// Teardown asks for the environment's removal.
func (s *Session) Teardown(ctx context.Context) error { return s.env.Teardown(ctx) }

// Diagnose returns the ends of the application's logs, which must stay on this machine.
func (s *Session) Diagnose(ctx context.Context) (string, error) { return s.env.Diagnose(ctx) }

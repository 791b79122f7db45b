package experiment

import (
	"context"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// readTimeout bounds each reading at the end of an experiment.
const readTimeout = 10 * time.Second

// Judge closes the record, adding what only the workflow knows, such as a cancellation.
func (s *Session) Judge(ctx context.Context, known verdict.Findings) (api.ExperimentResult, error) {
	s.stopSampler()
	s.mark(evidence.Ended, 0)
	s.readTraffic(ctx)
	outages := s.env.Outages(ctx, s.clock.origin)
	s.readIncidents(ctx)
	s.locked(func() { s.record.Outages = slices.Concat(s.record.Outages, outages) })
	if err := s.find(known...); err != nil {
		return api.ExperimentResult{}, err
	}
	result := judge.Conclude(s.Rules, s.snapshot(), s.Control)
	if s.Control || result.Verdict == verdict.Passed {
		s.dropExcerpt()
	}
	return result, s.save()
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
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	digest, _ := s.env.Traffic(ctx, rest, s.marksInWords(), traffic.Reading{Origin: s.clock.origin, Hash: s.Policy.Hash})
	s.locked(func() { s.record.Traffic = digest })
}

func (s *Session) readIncidents(ctx context.Context) {
	begun, _ := s.snapshot().Find(evidence.Begun, 0)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	incidents := s.env.Incidents(ctx, s.clock.origin, s.clock.origin.Add(begun.At.Std()))
	s.locked(func() { s.record.Incidents = incidents })
}

// Strayed reports whether a fault made the application try a host that has no witness.
func (s *Session) Strayed() bool { return s.snapshot().Traffic.Strayed() }

// dropExcerpt keeps the evidence small where there is no story to tell. A provoked stray may yet cost the scenario its pass.
func (s *Session) dropExcerpt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.record.Traffic; old != nil && !old.Strayed() {
		s.record.Traffic = new(*old)
		s.record.Traffic.Excerpt = nil
	}
}

func (s *Session) marksInWords() (marks []traffic.Mark) {
	for _, mark := range s.snapshot().Marks {
		if words := s.Rules.Describe(mark); words != "" {
			marks = append(marks, traffic.Mark{At: s.clock.origin.Add(mark.At.Std()), Words: words, Injects: mark.Event == evidence.Injecting})
		}
	}
	return marks
}

// Logs returns the application's logs, which must stay on this machine, and one with the experiment's own steps.
func (s *Session) Logs(ctx context.Context) ([]podlog.Log, error) {
	logs, err := s.env.Logs(ctx)
	own := podlog.Log{Source: "shakedown"}
	for _, mark := range s.marksInWords() {
		own.Add(mark.At, mark.Words)
	}
	return append(logs, own), err
}

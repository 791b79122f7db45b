package experiment

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Config describes one experiment.
type Config struct {
	Rules   evidence.Rules
	Control bool
	// Victims holds the CEL that names the pod to hit, by the ID of each fault that has some.
	Victims map[string]string
	Policy  redact.Policy
	// Record is the file that the experiment's record is kept in.
	Record  string
	Journal JournalFile
	// Time is nil for real time.
	Time Time
}

// A Session is an experiment that this process has open.
type Session struct {
	Config
	env Environment
	// mentioned are the fields that the rules read.
	mentioned []string
	// sampling is a lock that is held during a sample. It is a channel so that waiting for it can be cancelled.
	sampling chan struct{}

	// stop ends the work that goes on between steps.
	stop func()

	mu       sync.Mutex
	record   evidence.Record
	recorder *judge.Recorder
	clock    clock
	sampler  sampler
	// renewed is when each fault's lease last was, by ID.
	renewed map[string]time.Time

	unsaved chan struct{}
	saving  sync.Mutex
	// stored is the record as this process last wrote it.
	stored []byte
}

// Open begins an experiment, or resumes it where its record ends.
func Open(config Config, env Environment) (*Session, error) {
	record, found, err := disk.Load[evidence.Record](config.Record)
	if err != nil {
		return nil, err
	}
	if config.Time == nil {
		config.Time = realTime{}
	}
	if !found {
		record.Started = config.Time.Now().UTC()
	}
	s := &Session{
		Config: config, env: env, record: record, recorder: judge.NewRecorder(config.Rules, record), clock: resume(config.Time, record),
		sampling: make(chan struct{}, 1), unsaved: make(chan struct{}, 1), stop: func() {}, renewed: map[string]time.Time{},
	}
	var named []string
	s.mentioned, named = judge.Mentions(config.Rules)
	s.Policy.Named = slices.Concat(s.Policy.Named, named)
	if !config.Time.Recorded() {
		s.stop = inBackground(context.Background(), s.keepSampling, s.keepSaving)
	}
	return s, nil
}

// Close disconnects from the environment, and leaves it as it is.
func (s *Session) Close() {
	s.stop()
	s.env.Close()
}

// perform runs one step while keeping the faults' leases alive. A finding goes into the record
// and is no error, so that it is never retried.
func (s *Session) perform(ctx context.Context, work func(context.Context) error) (api.Progress, error) {
	var renewals []func(context.Context)
	for _, f := range s.faults() {
		renewals = append(renewals, f.keepRenewing)
	}
	defer inBackground(ctx, renewals...)()
	s.updateSampler(func(b *sampler) { b.running++ })
	defer s.updateSampler(func(b *sampler) { b.running, b.lastStepEnded = b.running-1, time.Now() })
	s.catchUp()
	if err := s.note(ctx, work(ctx)); err != nil {
		return api.Progress{}, err
	}
	return s.progress(), s.save()
}

// note records a finding, and returns any other error. What a cancelled call says is not a finding.
func (s *Session) note(ctx context.Context, err error) error {
	finding, known := verdict.AsFinding(err)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case known:
		return s.find(finding)
	}
	return err
}

// find adds findings to the record, and returns once they are on disk.
func (s *Session) find(findings ...verdict.Finding) error {
	s.locked(func() {
		for _, f := range findings {
			if !slices.Contains(s.record.Findings, f) {
				s.record.Findings = append(s.record.Findings, f)
			}
		}
	})
	return s.save()
}

func (s *Session) progress() api.Progress {
	record, trace := s.snapshot(), s.trace()
	p := api.Progress{Next: api.Continue, Codes: record.Findings.Codes()}
	p.Hold, p.Quiet = trace.AnyMustHold(), s.marked(evidence.Settled, 0)
	var broken verdict.Findings
	for i := range s.Rules.Steps {
		broken = append(broken, trace.Step(i+1)...)
	}
	if s.halted() || broken.Has(verdict.WaitExpired) {
		p.Next = api.Stop
	} else if broken.Verdict() == verdict.Failed {
		p.Next = api.Converge
	}
	return p
}

// halted reports whether going on could no longer change the result.
func (s *Session) halted() bool {
	return len(s.snapshot().Findings) > 0 || s.Control && s.trace().ControlViolatedAll()
}

// decided reports whether the session has halted, or has seen a violation that no later observation could undo.
func (s *Session) decided(t judge.Trace) bool { return s.halted() || !s.Control && t.Violated() }

// Findings are those recorded so far.
func (s *Session) Findings() verdict.Findings { return s.snapshot().Findings }

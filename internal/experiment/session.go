package experiment

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Config describes one experiment.
type Config struct {
	Rules   evidence.Rules
	Control bool
	// Victim is CEL that names the pod to hit, or empty.
	Victim string
	Policy redact.Policy
	// Record is the file that the experiment's record is kept in.
	Record  string
	Journal JournalFile
	// Time is nil for the real one.
	Time Time
}

// A Session is an experiment that this process has open.
type Session struct {
	Config
	env Environment
	// mentioned are the fields that the rules read.
	mentioned []string
	// looking is held during a sample.
	looking chan struct{}

	// stop ends the work that goes on between steps.
	stop func()

	mu       sync.Mutex
	record   evidence.Record
	recorder *judge.Recorder
	clock    clock
	lookout  lookout
	renewed  time.Time

	unsaved chan struct{}
	saving  sync.Mutex
	// stored is the record as this process last wrote it.
	stored []byte
}

// Open begins an experiment, or takes it up where its record ends.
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
		looking: make(chan struct{}, 1), unsaved: make(chan struct{}, 1), stop: func() {},
	}
	var named []string
	s.mentioned, named = judge.Mentions(config.Rules)
	s.Policy.Named = slices.Concat(s.Policy.Named, named)
	if !config.Time.Recorded() {
		s.stop = inBackground(context.Background(), s.keepLookout, s.keepSaving)
	}
	return s, nil
}

// Close lets go of the environment, and leaves it as it is.
func (s *Session) Close() {
	s.stop()
	s.env.Close()
}

// attend does one piece of work while keeping the fault's lease alive. A finding goes into the record
// and is no error, so that it is never retried.
func (s *Session) attend(ctx context.Context, work func(context.Context) error) (api.Progress, error) {
	defer inBackground(ctx, s.renew)()
	s.tellLookout(func(l *lookout) { l.attending++ })
	defer s.tellLookout(func(l *lookout) { l.attending, l.lastAttended = l.attending-1, time.Now() })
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

func (s *Session) find(findings ...verdict.Finding) error {
	return s.update(func(record *evidence.Record) {
		for _, f := range findings {
			if !slices.Contains(record.Findings, f) {
				record.Findings = append(record.Findings, f)
			}
		}
	})
}

func (s *Session) progress() api.Progress {
	record, trace := s.snapshot(), s.trace()
	p := api.Progress{Next: api.Continue, Journal: journal.Journal{Transitions: record.Journal}.State(), Codes: record.Findings.Codes()}
	p.Hold, p.Quiet = trace.MustHold() && !s.marked(evidence.Restoring, 0), s.marked(evidence.Settled, 0)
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

// halted reports whether going on could teach us nothing more.
func (s *Session) halted() bool {
	return len(s.snapshot().Findings) > 0 || s.Control && s.trace().ControlViolatedAll()
}

// decided is halted, or a violation that no later observation could take back.
func (s *Session) decided(t judge.Trace) bool { return s.halted() || !s.Control && t.Violated() }

// inBackground runs functions until the returned one is called, which waits for them.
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

// Findings are those recorded so far.
func (s *Session) Findings() verdict.Findings { return s.snapshot().Findings }

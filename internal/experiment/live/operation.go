package live

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// An operation is one start of a project's operation. It is on disk before its first probe is sent.
type operation struct {
	Unique string `json:"unique"`
	// Started is when its first start probe was about to be sent.
	Started time.Time    `json:"started,omitzero"`
	Memory  probe.Memory `json:"memory"`
	// Fields are those of the setup and start probes, and Zero is where the counters stood before them.
	Fields field.Set `json:"fields,omitempty"`
	Zero   field.Set `json:"zero,omitempty"`
	// Streams has the harness's own count of each stream's requests.
	Streams field.Set `json:"streams,omitempty"`
	// Begun is true once setup is over, and Answered once the start probes are.
	Begun    bool             `json:"begun,omitempty"`
	Answered bool             `json:"answered,omitempty"`
	Finding  *verdict.Finding `json:"finding,omitempty"`

	underWay context.Context
}

// abandon takes over from a process that died. What it had in flight is never sent again.
func (o *operation) abandon() {
	if !o.Answered && o.Finding == nil {
		o.Finding = new(verdict.Found(verdict.ObservationGap, "the worker stopped while start probes were in flight, so their outcome is unknown"))
	}
}

func (l *Environment) definition(alias string) scenarios.Operation {
	return l.project.Operations[judge.Operations(l.scenario)[alias]]
}

// scope is shared by an operation's probes. The scenario's own actions use that of its own operation.
func (l *Environment) scope(alias string) *probe.Scope {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.state.Operations[alias]
	if o == nil {
		return l.earlyScope()
	}
	if l.scopes[alias] == nil {
		l.scopes[alias] = l.newScope(o.Unique, o.Memory)
	}
	return l.scopes[alias]
}

func unique() string { return "u" + strings.ToLower(rand.Text()[:11]) }

// Start sends an operation's probes, once. It returns when later steps have something to work with:
// all values are saved, or a stream is flowing, or the gate holds the answer back.
func (l *Environment) Start(ctx context.Context, alias string) error {
	if err := l.connect(ctx); err != nil {
		return err
	}
	var o *operation
	var release context.CancelFunc
	err := l.change(func(s *state) {
		if o = s.Operations[alias]; o == nil {
			o = &operation{Unique: unique(), Memory: probe.Memory{Saved: s.Early.Memory.Saved}}
			o.underWay, release = context.WithCancel(l.life)
			s.Operations[alias] = o
		}
	})
	if release != nil {
		go l.run(trace.ContextWithSpan(l.life, trace.SpanFromContext(ctx)), alias, o, err, release)
	}
	if o.underWay != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.underWay.Done():
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if o.Finding != nil {
		return *o.Finding
	}
	return nil
}

func (l *Environment) run(ctx context.Context, alias string, o *operation, err error, underWay func()) {
	defer underWay()
	if alias == "" && l.gated() {
		go func() {
			if gate, err := l.rig.Await(o.underWay, gateID); err == nil && gate.Reached {
				underWay()
			}
		}()
	}
	if err == nil {
		err = l.send(ctx, alias, o, underWay)
		crashpoint.At(l.scenario.Name, "started")
	}
	if ctx.Err() != nil {
		return
	}
	finding, known := verdict.AsFinding(err)
	if err != nil && !known {
		finding = verdict.Found(verdict.HarnessError, "the operation's state could not be saved")
	}
	// If this write is lost, a successor finds the probes unanswered, which is the safe reading.
	_ = l.change(func(*state) {
		if o.Answered = err == nil; err != nil {
			o.Finding = &finding
		}
	})
}

func (l *Environment) send(ctx context.Context, alias string, o *operation, underWay func()) error {
	definition, scope := l.definition(alias), l.scope(alias)
	keep := func(fields field.Set) {
		l.mu.Lock()
		defer l.mu.Unlock()
		o.Fields = o.Fields.With("", fields)
	}
	for i, p := range definition.Setup {
		fields, err := l.prober.Act(ctx, p, scope)
		if err != nil {
			return failed(fmt.Sprintf("setup probe %d", i+1), err)
		}
		keep(fields)
	}
	zero, err := l.counters(ctx, definition, scope)
	if err != nil {
		return err
	}
	if err := l.change(func(*state) { o.Zero, o.Begun, o.Started = zero, true, time.Now() }); err != nil {
		return err
	}
	for i, p := range definition.Start {
		if p.Repeat != nil || i == len(definition.Start)-1 && len(p.Save) == 0 {
			underWay()
		}
		var fields field.Set
		if p.Repeat != nil {
			err = l.prober.Stream(ctx, p, scope, func(fields field.Set, count probe.Count) {
				l.mu.Lock()
				defer l.mu.Unlock()
				o.Fields, o.Streams = o.Fields.With("", fields), o.Streams.With("", field.Set{
					field.OfStream(alias, i+1, field.Errors):    field.Int(count.Failed),
					field.OfStream(alias, i+1, field.Successes): field.Int(count.Succeeded),
				})
			})
		} else {
			fields, err = l.prober.Act(ctx, p, scope)
		}
		if err != nil {
			return failed(fmt.Sprintf("start probe %d", i+1), err)
		}
		keep(fields)
	}
	return nil
}

// counters reads where an operation's counters stand before it starts. One that does not exist yet is at zero.
func (l *Environment) counters(ctx context.Context, definition scenarios.Operation, scope *probe.Scope) (field.Set, error) {
	zero := field.Set{}
	for i, p := range definition.Observe {
		// A later observation cannot make up for this one, so it gets as long as an action.
		p.Timeout = max(p.Timeout, scenarios.Duration(30*time.Second))
		for _, name := range definition.Counters {
			if _, reads := p.Fields[name]; !reads {
				continue
			}
			// The probe's other fields may have no value yet, which is no fault of this counter.
			alone := p
			alone.Fields = map[string]string{name: p.Fields[name]}
			fields, err := l.prober.Observe(ctx, alone, scope)
			if rejection, _ := errors.AsType[probe.Rejection](err); err != nil && !errors.Is(err, probe.ErrNotSaved) && rejection.Got != "status 404" {
				return nil, verdict.Found(verdict.FieldUnknown, "observe probe %d could not read %s before the start: %v", i+1, name, err)
			}
			if value, known := fields[name]; known {
				zero[name] = value
			}
		}
	}
	return zero, nil
}

// failed tells an application that said no from one whose answer we never got.
func failed(what string, err error) error {
	if finding, ok := verdict.AsFinding(err); ok {
		finding.Check = what
		return finding
	}
	if rejection, ok := errors.AsType[probe.Rejection](err); ok {
		return verdict.Finding{Code: verdict.OperationRejected, Check: what, Want: rejection.Want, Got: rejection.Got}
	}
	return verdict.Finding{Code: verdict.OperationUnknown, Check: what, Detail: err.Error()}
}

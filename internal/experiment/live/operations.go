package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/host/crashpoint"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// operations implements experiment.Operations. It sends every probe that changes the application, and
// stores each before it is sent, so that neither a retry nor another worker sends it again.
type operations struct {
	ns       *Namespace
	scenario scenarios.Scenario
	gates    []gate
}

// An operation is one start of a project's operation.
type operation struct {
	storedScope
	// Started is when its first start probe was about to be sent.
	Started time.Time `json:"started,omitzero"`
	// Fields are those of the setup and start probes, and Zero is where the counters stood before them.
	Fields field.Set `json:"fields,omitempty"`
	Zero   field.Set `json:"zero,omitempty"`
	// Streams has the harness's own count of each stream's requests.
	Streams field.Set `json:"streams,omitempty"`
	// Begun is true once setup is over, and Answered once the start probes are.
	Begun    bool             `json:"begun,omitempty"`
	Answered bool             `json:"answered,omitempty"`
	Finding  *verdict.Finding `json:"finding,omitempty"`

	// underWay is done once later steps may go on. It is nil for an operation that another process started.
	underWay context.Context
}

// abandon fails an operation whose probes were in flight when its process died. They are never sent again.
func (o *operation) abandon() {
	if !o.Answered && o.Finding == nil {
		o.Finding = new(verdict.Found(verdict.ObservationGap, "the worker stopped while start probes were in flight, so their outcome is unknown"))
	}
}

func (ops *operations) name(alias string) string { return judge.Operations(ops.scenario)[alias] }

func (ops *operations) definition(alias string) scenarios.Operation {
	return ops.ns.project.Operations[ops.name(alias)]
}

// Start sends an operation's probes, once. It returns when later steps have something to work with:
// all values are saved, or a stream is flowing, or the gate holds the answer back.
func (ops *operations) Start(ctx context.Context, alias string) error {
	if err := ops.ns.connect(ctx); err != nil {
		return err
	}
	var o *operation
	var underWay context.CancelFunc
	saveErr := ops.ns.store.change(func(s *state) {
		if s.Operations[alias] == nil {
			fresh := &operation{storedScope: storedScope{Memory: probe.Memory{Saved: s.Early.Memory.Saved}}}
			fresh.underWay, underWay = context.WithCancel(ops.ns.lifetime)
			s.Operations[alias] = fresh
			ops.scope(s, alias)
		}
		o = s.Operations[alias]
	})
	if underWay != nil {
		go ops.run(trace.ContextWithSpan(ops.ns.lifetime, trace.SpanFromContext(ctx)), alias, o, saveErr, underWay)
	}
	if o.underWay != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.underWay.Done():
		}
	}
	var finding *verdict.Finding
	ops.ns.store.locked(func(*state) { finding = o.Finding })
	if finding != nil {
		return *finding
	}
	return nil
}

// run sends the probes and stores how they ended. It sends nothing if err says that the operation was not saved.
func (ops *operations) run(ctx context.Context, alias string, o *operation, err error, underWay func()) {
	defer underWay()
	for _, g := range ops.gates {
		go func() {
			if alias == "" && g.active() && g.await(o.underWay) == nil {
				underWay()
			}
		}()
	}
	if err == nil {
		err = ops.send(ctx, alias, o, underWay)
		crashpoint.At(ops.scenario.Name, "started")
	}
	if ctx.Err() != nil {
		return
	}
	finding, known := verdict.AsFinding(err)
	if err != nil && !known {
		finding = verdict.Found(verdict.HarnessError, "the operation's state could not be saved")
	}
	// If this write is lost, a successor finds the probes unanswered, which is the safe reading.
	_ = ops.ns.store.change(func(*state) {
		o.Answered = err == nil
		if err != nil {
			o.Finding = &finding
		}
	})
}

func (ops *operations) send(ctx context.Context, alias string, o *operation, underWay func()) error {
	definition, scope := ops.definition(alias), o.open
	keep := func(fields, streams field.Set) {
		ops.ns.store.locked(func(*state) { o.Fields, o.Streams = o.Fields.With("", fields), o.Streams.With("", streams) })
	}
	for i, p := range definition.Setup {
		fields, err := ops.ns.prober.Act(ctx, p, scope)
		if err != nil {
			return probeFinding(fmt.Sprintf("setup probe %d", i+1), err)
		}
		keep(fields, nil)
	}
	zero, err := ops.counters(ctx, definition, scope)
	if err != nil {
		return err
	}
	if err := ops.ns.store.change(func(*state) { o.Zero, o.Begun, o.Started = zero, true, time.Now() }); err != nil {
		return err
	}
	for i, p := range definition.Start {
		if p.Repeat != nil || i == len(definition.Start)-1 && len(p.Save) == 0 {
			underWay()
		}
		var fields field.Set
		if p.Repeat != nil {
			err = ops.ns.prober.Stream(ctx, p, scope, func(fields field.Set, count probe.Count) {
				keep(fields, field.Set{
					field.OfStream(alias, i+1, field.Errors):    field.Int(count.Failed),
					field.OfStream(alias, i+1, field.Successes): field.Int(count.Succeeded),
				})
			})
		} else {
			fields, err = ops.ns.prober.Act(ctx, p, scope)
		}
		if err != nil {
			return probeFinding(fmt.Sprintf("start probe %d", i+1), err)
		}
		keep(fields, nil)
	}
	return nil
}

// counters reads where an operation's counters stand before it starts. One that does not exist yet is at zero.
func (ops *operations) counters(ctx context.Context, definition scenarios.Operation, scope *probe.Scope) (field.Set, error) {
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
			fields, err := ops.ns.prober.Observe(ctx, alone, scope)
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

// began is when the first of the scenario's operations started, and whether all of them have.
func (ops *operations) began() (first time.Time, all bool) {
	ops.ns.store.locked(func(s *state) {
		for _, o := range s.Operations {
			if !o.Started.IsZero() && (first.IsZero() || o.Started.Before(first)) {
				first = o.Started
			}
		}
		all = len(s.Operations) == len(judge.Operations(ops.scenario))
	})
	return first, all
}

// workProbes lists the probes with which the scenario gives the application work.
func (ops *operations) workProbes() (probes []scenarios.Probe) {
	for alias := range judge.Operations(ops.scenario) {
		probes = append(probes, ops.definition(alias).Start...)
	}
	for _, step := range ops.scenario.Steps {
		if step.Do != nil {
			probes = append(probes, *step.Do)
		}
	}
	return probes
}

package live

import (
	"context"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

const injectAction = "inject"

// Do takes a step's action.
func (l *Environment) Do(ctx context.Context, step int) error {
	return l.once(ctx, fmt.Sprintf("step %d (do)", step), *l.scenario.Steps[step-1].Do)
}

// once sends probes that must never be sent twice.
func (l *Environment) once(ctx context.Context, name string, probes ...scenarios.Probe) error {
	if err := l.connect(ctx); err != nil {
		return err
	}
	var sent, answered bool
	err := l.change(func(s *state) {
		answered, sent = s.Actions[name]
		s.Actions[name] = answered
		if name == injectAction && !sent {
			s.Early.Injected = s.Operations[""] == nil
		}
	})
	if err != nil || answered {
		return err
	} else if sent {
		return verdict.Finding{Code: verdict.ObservationGap, Check: name, Detail: "the worker stopped while it was in flight, so its outcome is unknown"}
	}
	if err := l.act(ctx, name, probes, l.scope("")); err != nil {
		return err
	}
	return l.change(func(s *state) { s.Actions[name] = true })
}

// act stores each answer at once: if a later probe fails, the restoration still needs what this one saved.
func (l *Environment) act(ctx context.Context, name string, probes []scenarios.Probe, scope *probe.Scope) error {
	for _, p := range probes {
		fields, err := l.prober.Act(ctx, p, scope)
		if err != nil {
			return failed(name, err)
		}
		if err := l.change(func(s *state) { s.ActionFields = s.ActionFields.With("", fields) }); err != nil {
			return err
		}
	}
	return nil
}

// early is what the actions before the scenario's own start share, in place of that operation's scope.
type early struct {
	Unique string       `json:"unique,omitempty"`
	Memory probe.Memory `json:"memory,omitzero"`
	// Injected is true where a custom fault's inject probes were among them.
	Injected bool `json:"injected,omitempty"`
}

// earlyScope needs the lock.
func (l *Environment) earlyScope() *probe.Scope {
	if l.early == nil {
		if l.state.Early.Unique == "" {
			l.state.Early.Unique = unique()
		}
		l.early = l.newScope(l.state.Early.Unique, l.state.Early.Memory)
	}
	return l.early
}

func (l *Environment) newScope(unique string, memory probe.Memory) *probe.Scope {
	return probe.NewScope(l.secrets.With("", field.Set{"unique": field.String(unique)}), memory)
}

// restoringScope gives a custom fault's restore probes all that its inject probes had, and what came since.
func (l *Environment) restoringScope() *probe.Scope {
	own := l.scope("")
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.state.Early.Injected {
		return own
	}
	since, before := own.Memory(), l.state.Early
	return l.newScope(before.Unique, probe.Memory{
		Saved: since.Saved.With("", before.Memory.Saved), Cookies: slices.Concat(since.Cookies, before.Memory.Cookies),
	})
}

package live

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// Begin forgets earlier operations, and counts from here.
func (l *Environment) Begin(ctx context.Context, pass evidence.Event) error {
	if err := l.connect(ctx); err != nil {
		return err
	}
	if l.read().Pass != pass {
		if err := l.rig.Recount(ctx, string(pass)); err != nil {
			return err
		}
		zero := l.workloadCounters()
		err := l.change(func(s *state) {
			s.Pass, s.Zero = pass, zero
			s.Operations, l.scopes = map[string]*operation{}, map[string]*probe.Scope{}
		})
		if err != nil {
			return err
		}
	}
	if gate := l.scenario.Gate; l.gated() {
		return l.rig.Arm(ctx, gateID, gate.Witness, gate.Call)
	}
	return nil
}

// slowProbe is how long an observation waits for all of its probes before it reports on some.
const slowProbe = 500 * time.Millisecond

// Observe asks the application first and the witnesses after it, so the count of calls is never behind
// what the application says it has done.
func (l *Environment) Observe(ctx context.Context, look experiment.Look) (field.Set, error) {
	if err := l.connect(ctx); err != nil {
		return nil, err
	}
	known, questions, stopped := l.questions()
	oomCounters := sync.OnceValue(func() error { return l.readOOMCounters(ctx) })
	if look.Thorough {
		questions = append(questions, func(context.Context) field.Set { _ = oomCounters(); return nil })
	}
	answers, err := askAll(ctx, questions, max(look.Interval, slowProbe), func(some field.Set) error {
		fields, err := l.withHarness(ctx, known.With("", some))
		if fields == nil {
			return err
		}
		return cmp.Or(look.Partial(fields), err)
	})
	if err == nil && look.Thorough {
		err = oomCounters()
	}
	if err != nil {
		return nil, l.blame(ctx, err)
	}
	fields, err := l.withHarness(ctx, known.With("", answers))
	return fields, cmp.Or(stopped, err)
}

// questions lists the observe probes of every started operation, beside the fields that need no asking,
// and what stopped an operation, if anything did.
func (l *Environment) questions() (known field.Set, questions []question, stopped error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known = l.state.ActionFields
	for alias, o := range l.state.Operations {
		if o.Finding != nil {
			stopped = *o.Finding
		}
		if !o.Begun {
			continue
		}
		known = known.With(alias, o.Fields).With("", o.Streams)
		known[field.Starting(alias)] = field.Bool(!o.Answered)
		for i, p := range l.definition(alias).Observe {
			questions = append(questions, func(ctx context.Context) field.Set {
				fields, err := l.prober.Observe(ctx, p, l.scope(alias))
				l.explain(ctx, fmt.Sprintf("observe probe %d of %s", i+1, judge.Operations(l.scenario)[alias]), p, fields, err)
				return field.Set{}.With(alias, countFrom(o.Zero, fields))
			})
		}
	}
	return known, questions, stopped
}

// withHarness adds the witnesses' and the workloads' figures to the application's.
func (l *Environment) withHarness(ctx context.Context, application field.Set) (field.Set, error) {
	witnessed, unidentified := l.observeWitnesses(ctx)
	if _, isFinding := verdict.AsFinding(unidentified); unidentified != nil && (!isFinding || witnessed == nil) {
		return nil, l.blame(ctx, unidentified)
	}
	history := l.namespace.History()
	if history.Gaps > 0 {
		return nil, verdict.Found(verdict.ObservationGap, "some of the pods' events were lost, so restarts may have gone uncounted")
	}
	return application.With("", witnessed).With("", l.observeWorkloads()), cmp.Or(unidentified, l.change(func(s *state) { s.History = history }))
}

// countFrom subtracts where counters stood earlier.
func countFrom(zero, fields field.Set) field.Set {
	for name, start := range zero {
		if since, isNumber := fields[name].Minus(start); isNumber {
			fields[name] = since
		}
	}
	return fields
}

// blame looks for a changed target behind an error, which no retry would mend.
func (l *Environment) blame(ctx context.Context, err error) error {
	if _, known := verdict.AsFinding(err); known {
		return err
	}
	if finding, known := verdict.AsFinding(l.namespace.Verify(ctx)); known {
		return finding
	}
	pod, exists := l.namespace.Pod(manifest.RigName)
	if l.namespace.Live() && (!exists || slices.ContainsFunc(pod.Status.ContainerStatuses, hasStopped)) {
		return verdict.Found(verdict.TargetChanged, "the rig stopped, and lost its counts and its faults")
	}
	return err
}

func hasStopped(c corev1.ContainerStatus) bool {
	return c.RestartCount > 0 || c.State.Terminated != nil
}

// explain tells the local log why a probe's fields are unknown, whenever the reason changes.
func (l *Environment) explain(ctx context.Context, what string, p scenarios.Probe, fields field.Set, err error) {
	reason := "all of its fields are known"
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Fields)), func(name string) bool { _, known := fields[name]; return known })
	if err != nil {
		reason = err.Error()
	} else if len(missing) > 0 {
		reason = "its answer has no value for " + strings.Join(missing, ", ")
	}
	if ctx.Err() != nil {
		return
	}
	if last, _ := l.explained.Swap(what, reason); last != reason {
		fmt.Fprintf(l.config.Deployment.Log, "%s: %s\n", what, reason)
	}
}

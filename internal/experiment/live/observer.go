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

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// An observer implements experiment.Observer. It reads the application's fields with the observe probes,
// and adds the witnesses' and the workloads' own.
type observer struct {
	ns        *Namespace
	ops       *operations
	workloads workloads
	// logged holds the last reason that was logged for each probe.
	logged sync.Map
}

// slowProbe is how long an observation waits for all of its probes before it reports on some.
const slowProbe = 500 * time.Millisecond

const statusTimeout = 10 * time.Second

// Observe asks the application first and the witnesses after it, so the count of calls is never behind
// what the application says it has done.
func (ob *observer) Observe(ctx context.Context, request experiment.SampleRequest) (field.Set, error) {
	if err := ob.ns.connect(ctx); err != nil {
		return nil, err
	}
	var known field.Set
	var queries []query
	var stopped error
	ob.ns.store.locked(func(s *state) { known, queries, stopped = ob.queries(s) })
	answers, err := askAll(ctx, queries, max(request.Interval, slowProbe), func(some field.Set) error {
		fields, err := ob.withHarness(ctx, known.With("", some))
		if fields == nil {
			return err
		}
		return cmp.Or(request.Partial(fields), err)
	})
	if err != nil {
		return nil, ob.classify(ctx, err)
	}
	fields, err := ob.withHarness(ctx, known.With("", answers))
	return fields, cmp.Or(stopped, err)
}

// queries lists the observe probes of every started operation. It also returns the fields that are known
// without asking, and the finding that stopped an operation, if any did.
func (ob *observer) queries(s *state) (known field.Set, queries []query, stopped error) {
	known = s.ActionFields
	for alias, o := range s.Operations {
		if o.Finding != nil {
			stopped = *o.Finding
		}
		if !o.Begun {
			continue
		}
		known = known.With(alias, o.Fields).With("", o.Streams)
		known[field.Starting(alias)] = field.Bool(!o.Answered)
		scope := ob.ops.scope(s, alias)
		for i, p := range ob.ops.definition(alias).Observe {
			queries = append(queries, func(ctx context.Context) field.Set {
				fields, err := ob.ns.prober.Observe(ctx, p, scope)
				ob.logUnknown(ctx, fmt.Sprintf("observe probe %d of %s", i+1, ob.ops.name(alias)), p, fields, err)
				return field.Set{}.With(alias, countFrom(o.Zero, fields))
			})
		}
	}
	return known, queries, stopped
}

// withHarness adds the witnesses' and the workloads' fields to the application's. A call with no identity is
// a finding that comes with the fields, because they may show a violation.
func (ob *observer) withHarness(ctx context.Context, application field.Set) (field.Set, error) {
	// The rig keeps the counts, so they survive a change of worker.
	limited, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := ob.ns.rig.Status(limited)
	if err != nil {
		return nil, ob.classify(ctx, err)
	}
	witnessed, witnessErr := witnessFields(ob.ns.project.Witnesses, ob.ops.scenario, status)
	if witnessed == nil {
		return nil, witnessErr
	}
	history := ob.ns.kube.History()
	if history.Gaps > 0 {
		return nil, verdict.Found(verdict.ObservationGap, "some of the pods' events were lost, so restarts may have gone uncounted")
	}
	fields := application.With("", witnessed).With("", ob.workloads.fields(status))
	err = ob.ns.store.change(func(s *state) { s.History = history })
	return fields, cmp.Or(witnessErr, err)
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

// classify turns an error into a finding if its cause is a changed target, since no retry would help then.
func (ob *observer) classify(ctx context.Context, err error) error {
	if _, known := verdict.AsFinding(err); known {
		return err
	}
	if finding, known := verdict.AsFinding(ob.ns.kube.Verify(ctx)); known {
		return finding
	}
	return err
}

// logUnknown logs why a probe's fields are unknown, whenever the reason changes.
func (ob *observer) logUnknown(ctx context.Context, what string, p scenarios.Probe, fields field.Set, err error) {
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
	if last, _ := ob.logged.Swap(what, reason); last != reason {
		fmt.Fprintf(ob.ns.config.Deployment.Log, "%s: %s\n", what, reason)
	}
}

// A query returns the fields that it could read.
type query func(context.Context) field.Set

// askAll returns once every query has been answered. While it waits for a slow one, it repeats the others at
// every interval and passes their answers to partial, so that their fields do not go unobserved.
func askAll(ctx context.Context, queries []query, interval time.Duration, partial func(field.Set) error) (field.Set, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		query  int
		fields field.Set
	}
	answers := make(chan answer, len(queries))
	ask := func(i int) { go func() { answers <- answer{i, queries[i](ctx)} }() }
	for i := range queries {
		ask(i)
	}
	latest, fresh := map[int]field.Set{}, map[int]field.Set{}
	for tick := time.Tick(interval); len(latest) < len(queries); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case a := <-answers:
			latest[a.query], fresh[a.query] = a.fields, a.fields
		case <-tick:
			if err := partial(merge(fresh)); err != nil {
				return nil, err
			}
			for i := range fresh {
				ask(i)
			}
			clear(fresh)
		}
	}
	return merge(latest), nil
}

func merge(answers map[int]field.Set) field.Set {
	all := field.Set{}
	for _, fields := range answers {
		maps.Copy(all, fields)
	}
	return all
}

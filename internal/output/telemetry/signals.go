package telemetry

import (
	"context"
	"net/http"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// The attributes of spans and metrics.
const (
	projectKey  attribute.Key = "shakedown.project"
	sourceKey   attribute.Key = "shakedown.source"
	stageKey    attribute.Key = "shakedown.stage"
	scenarioKey attribute.Key = "shakedown.scenario"
	verdictKey  attribute.Key = "shakedown.verdict"
	qualifyKey  attribute.Key = "shakedown.qualifies"
	controlKey  attribute.Key = "shakedown.control"
	kindKey     attribute.Key = "shakedown.fault.kind"
	restoredKey attribute.Key = "shakedown.fault.restored"
)

// Baggage is left out: it may hold anything, and the context is handed to the candidate.
var propagator = propagation.TraceContext{}

// Tracer makes Shakedown's spans. Without a collector it records nothing, but still propagates a parent's context.
func Tracer() trace.Tracer { return otel.Tracer(scope) }

// RecordFault adds a span for each fault's window in the scenario's experiment, and in its
// control. A window is recorded afterwards because it opens and closes in different activities.
func RecordFault(ctx context.Context, s evidence.Scenario) {
	for _, e := range []*evidence.Record{s.Experiment, s.Control} {
		for _, f := range s.Rules.AllFaults() {
			if e != nil {
				recordWindow(ctx, *e, f, scenarioKey.String(s.Rules.Name), controlKey.Bool(e == s.Control))
			}
		}
	}
}

func recordWindow(ctx context.Context, e evidence.Record, f evidence.FaultRules, more ...attribute.KeyValue) {
	opened, phase := e.FindOf(evidence.Activated, f.ID)
	if phase == 0 {
		return
	}
	closed, phase := e.FindOf(evidence.Restoring, f.ID)
	if phase == 0 {
		closed = e.Marks[len(e.Marks)-1]
	}
	_, span := Tracer().Start(ctx, "fault "+string(f.Kind), trace.WithTimestamp(e.Started.Add(opened.At.Std())),
		trace.WithAttributes(append(more, kindKey.String(string(f.Kind)), restoredKey.Bool(e.Fault(f.ID).Restoration != nil))...))
	span.End(trace.WithTimestamp(e.Started.Add(closed.At.Std())))
}

// Headers holds the trace context for an HTTP request.
func Headers(ctx context.Context) http.Header {
	headers := http.Header{}
	propagator.Inject(ctx, propagation.HeaderCarrier(headers))
	return headers
}

// Env holds the trace context for a command, as TRACEPARENT and TRACESTATE.
func Env(ctx context.Context) []string {
	var env []string
	headers := Headers(ctx)
	for _, name := range propagator.Fields() {
		if value := headers.Get(name); value != "" {
			env = append(env, strings.ToUpper(name)+"="+value)
		}
	}
	return env
}

// FromEnv continues the trace of whatever started this program, such as a CI job.
func FromEnv(ctx context.Context) context.Context {
	carrier := propagation.MapCarrier{}
	for _, name := range propagator.Fields() {
		carrier[name] = os.Getenv(strings.ToUpper(name))
	}
	return propagator.Extract(ctx, carrier)
}

func counter(name, unit, description string) metric.Int64Counter {
	c, err := otel.Meter(scope).Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
	}
	return c
}

func seconds(name, description string) metric.Float64Histogram {
	h, err := otel.Meter(scope).Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600))
	if err != nil {
		otel.Handle(err)
	}
	return h
}

// RecordRun records the metrics of a finished run. Commits and run IDs are not attributes, to keep cardinality low.
func RecordRun(ctx context.Context, run evidence.Run) {
	runs := counter("shakedown.runs", "{run}", "Runs that ended, by verdict.")
	scenarios := counter("shakedown.scenarios", "{scenario}", "Scenarios that ran, by verdict.")
	rollbacks := counter("shakedown.rollbacks.failed", "{rollback}", "Faults that could not be undone.")
	stageTime := seconds("shakedown.stage.duration", "How long a stage took.")
	recovery := seconds("shakedown.recovery.duration", "From the start of restoration until the application settled.")

	with := func(more ...attribute.KeyValue) metric.MeasurementOption {
		return metric.WithAttributes(append(more, projectKey.String(run.Project), sourceKey.String(string(run.Source)))...)
	}
	runs.Add(ctx, 1, with(verdictKey.String(run.Outcome.Verdict.String()), qualifyKey.Bool(run.Outcome.Qualifies)))
	for _, stage := range run.Stages {
		if !stage.Skipped && !stage.Started.IsZero() && !stage.Ended.IsZero() {
			stageTime.Record(ctx, stage.Ended.Sub(stage.Started).Seconds(),
				with(stageKey.String(string(stage.Name)), verdictKey.String(stage.Verdict.String())))
		}
	}
	var failedRollbacks int64
	for _, s := range run.Scenarios {
		// A judgement holds the findings of both the experiment and its control.
		for _, f := range s.Judgement.Findings {
			if f.Code == verdict.RollbackFailed {
				failedRollbacks++
			}
		}
		name := scenarioKey.String(s.Rules.Name)
		if s.Experiment != nil {
			scenarios.Add(ctx, 1, with(name, verdictKey.String(s.Judgement.Verdict.String())))
		}
		var kinds []string
		for _, f := range s.Rules.AllFaults() {
			kinds = append(kinds, string(f.Kind))
		}
		if s.Judgement.Recovery != nil && len(kinds) > 0 {
			recovery.Record(ctx, s.Judgement.Recovery.Std().Seconds(), with(name, kindKey.String(strings.Join(kinds, "+"))))
		}
	}
	// Zero is recorded too, so that an alert on an increase has a series to start from.
	rollbacks.Add(ctx, failedRollbacks, with())
}

package telemetry

import (
	"context"
	"net/http"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/shakedown/shakedown/internal/model/evidence"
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

// RecordFault adds a span for the fault's window in the scenario's experiment, and one for its
// control's. A window is recorded afterwards because it opens and closes in different activities.
func RecordFault(ctx context.Context, s evidence.Scenario) {
	for _, e := range []*evidence.Record{s.Experiment, s.Control} {
		if e == nil || s.Rules.Fault == nil {
			continue
		}
		opened, phase := e.Find(evidence.Activated, 0)
		if phase == 0 {
			continue
		}
		closed, phase := e.Find(evidence.Restoring, 0)
		if phase == 0 {
			closed = e.Marks[len(e.Marks)-1]
		}
		kind := string(s.Rules.Fault.Kind)
		_, span := Tracer().Start(ctx, "fault "+kind, trace.WithTimestamp(e.Started.Add(opened.At.Std())), trace.WithAttributes(
			scenarioKey.String(s.Rules.Name), kindKey.String(kind),
			controlKey.Bool(e == s.Control), restoredKey.Bool(e.Restoration != nil)))
		span.End(trace.WithTimestamp(e.Started.Add(closed.At.Std())))
	}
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

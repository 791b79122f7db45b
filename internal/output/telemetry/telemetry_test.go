package telemetry_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/shakedown/shakedown/internal/output/report/reporttest"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/output/telemetry/telemetrytest"
)

const (
	traceID = "0af7651916cd43dd8448eb211c80319c"
	parent  = "00-" + traceID + "-b7ad6b7169203331-01"
)

// configure leaves only the given settings, and no provider from an earlier test.
func configure(t *testing.T, env ...string) {
	t.Helper()
	otel.SetTracerProvider(tracenoop.NewTracerProvider())
	otel.SetMeterProvider(metricnoop.NewMeterProvider())
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") || strings.HasPrefix(name, "TRACE") {
			t.Setenv(name, "")
		}
	}
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// export records a failing run under the settings, and returns what shutting down said.
func export(t *testing.T, env ...string) error {
	t.Helper()
	configure(t, env...)
	shutdown, err := telemetry.Setup(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	run := reporttest.Failing()
	ctx, span := telemetry.Tracer().Start(telemetry.FromEnv(t.Context()), "run")
	telemetry.RecordFault(ctx, run.Scenarios[0])
	telemetry.RecordFault(ctx, run.Scenarios[1])
	telemetry.RecordRun(ctx, run)
	span.End()
	return shutdown()
}

func TestRunReachesAReceiver(t *testing.T) {
	for name, env := range map[string]func(*telemetrytest.Receiver) []string{
		"http": (*telemetrytest.Receiver).Env, "grpc": (*telemetrytest.Receiver).GRPCEnv,
	} {
		t.Run(name, func(t *testing.T) {
			receiver := telemetrytest.New(t)
			if err := export(t, append(env(receiver), "TRACEPARENT="+parent, "OTEL_EXPORTER_OTLP_COMPRESSION=gzip")...); err != nil {
				t.Fatal(err)
			}
			checkSpans(t, receiver.Spans())
			checkPoints(t, receiver.Points())
		})
	}
}

func checkSpans(t *testing.T, spans []telemetrytest.Span) {
	t.Helper()
	if len(spans) != 3 {
		t.Fatalf("got %v, want the windows of an experiment and its control, and their parent", spans)
	}
	opened := reporttest.Failing().Started.Add(5500 * time.Millisecond)
	for i, control := range []string{"false", "true"} {
		s := spans[i]
		if s.Name != "fault network" || s.Service != "shakedown" || s.TraceID != traceID || s.ParentID != spans[2].SpanID ||
			!s.Start.Equal(opened) || s.End.Sub(s.Start) != 2*time.Second || s.Attributes["shakedown.control"] != control {
			t.Errorf("window %d is %+v", i, s)
		}
	}
}

func checkPoints(t *testing.T, points []telemetrytest.Point) {
	t.Helper()
	for _, want := range []struct {
		name, attribute, is string
		value               float64
	}{
		{"shakedown.runs", "verdict", "failed", 1},
		{"shakedown.scenarios", "verdict", "inconclusive", 1},
		{"shakedown.rollbacks.failed", "project", "courier", 1},
		{"shakedown.stage.duration", "stage", "chaos", 48},
		{"shakedown.recovery.duration", "scenario", "response-lost", 1.2},
	} {
		if !slices.ContainsFunc(points, func(p telemetrytest.Point) bool {
			return p.Name == want.name && p.Attributes["shakedown."+want.attribute] == want.is && p.Value == want.value
		}) {
			t.Errorf("%+v is missing from %+v", want, points)
		}
	}
}

func TestSignalsCanBeTurnedOff(t *testing.T) {
	for setting, want := range map[string]struct{ spans, points bool }{
		"OTEL_SDK_DISABLED=true":     {},
		"OTEL_TRACES_EXPORTER=none":  {points: true},
		"OTEL_METRICS_EXPORTER=none": {spans: true},
	} {
		receiver := telemetrytest.New(t)
		if err := export(t, append(receiver.Env(), setting)...); err != nil {
			t.Fatal(err)
		}
		if spans, points := len(receiver.Spans()), len(receiver.Points()); spans > 0 != want.spans || points > 0 != want.points {
			t.Errorf("%s: got %d spans and %d points, want %+v", setting, spans, points, want)
		}
	}
}

func TestNothingIsInstalledUnlessConfigured(t *testing.T) {
	configure(t)
	if _, err := telemetry.Setup(t.Context(), "test"); err != nil {
		t.Fatal(err)
	}
	_, noTraces := otel.GetTracerProvider().(tracenoop.TracerProvider)
	_, noMetrics := otel.GetMeterProvider().(metricnoop.MeterProvider)
	if !noTraces || !noMetrics {
		t.Errorf("got %T and %T", otel.GetTracerProvider(), otel.GetMeterProvider())
	}
}

func TestUnsupportedSettingsAreNamed(t *testing.T) {
	for name, value := range map[string]string{"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_TRACES_EXPORTER": "zipkin"} {
		configure(t, append(telemetrytest.New(t).Env(), name+"="+value)...)
		if _, err := telemetry.Setup(t.Context(), "test"); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want a complaint about %s", err, name)
		}
	}
}

func TestShutdownGivesUpOnASilentCollector(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer silent.Close()
	defer silent.CloseClientConnections()
	const day = "86400000"
	err := export(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+silent.URL,
		"OTEL_EXPORTER_OTLP_TIMEOUT="+day, "OTEL_BSP_EXPORT_TIMEOUT="+day, "OTEL_METRIC_EXPORT_TIMEOUT="+day)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline", err)
	}
}

func TestContextIsHandedOn(t *testing.T) {
	if env := telemetry.Env(t.Context()); env != nil {
		t.Errorf("got %v with no trace", env)
	}
	want := []string{"TRACEPARENT=" + parent, "TRACESTATE=ci=1"}
	configure(t, want...)
	ctx := telemetry.FromEnv(t.Context())
	if env, header := telemetry.Env(ctx), telemetry.Headers(ctx).Get("traceparent"); !slices.Equal(env, want) || header != parent {
		t.Errorf("got %v and %q, want %v", env, header, want)
	}
}

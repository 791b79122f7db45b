// Package telemetry sends traces and metrics over OTLP, as the standard OTEL_* settings ask.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

const (
	scope = "github.com/shakedown/shakedown"
	// A collector that is down may hold up the program's exit for this long.
	shutdownTimeout = 5 * time.Second
)

type protocol string

const (
	off      protocol = ""
	overHTTP protocol = "http/protobuf"
	overGRPC protocol = "grpc"
)

// Setup installs the global providers for the configured signals, without waiting for a collector. shutdown flushes them.
func Setup(ctx context.Context, version string) (shutdown func() error, err error) {
	traces, tracesErr := protocolFor("TRACES")
	metrics, metricsErr := protocolFor("METRICS")
	if err := cmp.Or(tracesErr, metricsErr); err != nil {
		return nil, err
	}
	otel.SetTextMapPropagator(propagator)
	if traces == off && metrics == off {
		return func() error { return nil }, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("telemetry was not sent", "error", err) }))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "shakedown"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}

	var started providers
	if traces != off {
		exporter, err := spanExporter(ctx, traces)
		if err != nil {
			return nil, fmt.Errorf("set up the export of traces: %w", err)
		}
		provider := trace.NewTracerProvider(trace.WithResource(service), trace.WithBatcher(exporter))
		otel.SetTracerProvider(provider)
		started = append(started, provider)
	}
	if metrics != off {
		exporter, err := metricExporter(ctx, metrics)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("set up the export of metrics: %w", err), started.shutdown())
		}
		provider := metric.NewMeterProvider(metric.WithResource(service), metric.WithReader(metric.NewPeriodicReader(exporter)))
		otel.SetMeterProvider(provider)
		started = append(started, provider)
	}
	return sync.OnceValue(started.shutdown), nil
}

// protocolFor departs from the specification in one way: with no endpoint and no exporter named, a
// signal is off, where the default would send it to localhost.
func protocolFor(signal string) (protocol, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter := strings.ToLower(os.Getenv("OTEL_" + signal + "_EXPORTER"))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && setting("ENDPOINT") == "":
		return off, nil
	case exporter != "" && exporter != "otlp":
		return off, fmt.Errorf("OTEL_%s_EXPORTER is %q; use otlp or none", signal, exporter)
	}
	p := cmp.Or(protocol(strings.ToLower(setting("PROTOCOL"))), overHTTP)
	if p != overHTTP && p != overGRPC {
		return off, fmt.Errorf("the OTLP protocol is %q; set OTEL_EXPORTER_OTLP_PROTOCOL to %s or %s", p, overHTTP, overGRPC)
	}
	return p, nil
}

func spanExporter(ctx context.Context, p protocol) (trace.SpanExporter, error) {
	if p == overGRPC {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func metricExporter(ctx context.Context, p protocol) (metric.Exporter, error) {
	if p == overGRPC {
		return otlpmetricgrpc.New(ctx)
	}
	return otlpmetrichttp.New(ctx)
}

type providers []interface{ Shutdown(context.Context) error }

// shutdown flushes concurrently, so that one signal's dead collector does not use up the other's timeout.
func (ps providers) shutdown() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	errs := make([]error, len(ps))
	var group sync.WaitGroup
	for i, provider := range ps {
		group.Go(func() { errs[i] = provider.Shutdown(ctx) })
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("send the last telemetry: %w", err)
	}
	return nil
}

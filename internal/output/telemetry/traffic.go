package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/shakedown/shakedown/internal/model/traffic"
)

// ErrNoCollector means that the settings send traces nowhere.
var ErrNoCollector = errors.New("no collector is named; set OTEL_EXPORTER_OTLP_ENDPOINT, for instance to http://localhost:4318")

// ExportTraffic sends an experiment's record as one trace, in which each calling workload is a service. Unlike a run's
// own telemetry, it fails if the collector does not take it.
func ExportTraffic(ctx context.Context, run, experiment string, record traffic.Record) (traceID string, _ error) {
	p, err := protocolFor("TRACES")
	if err != nil || p == off {
		return "", cmp.Or(err, ErrNoCollector)
	}
	exporter, err := spanExporter(ctx, p)
	if err != nil {
		return "", err
	}
	defer func() { _ = exporter.Shutdown(ctx) }()

	spans := trafficSpans(ctx, run, experiment, record)
	for batch := range slices.Chunk(spans, sdk.DefaultMaxExportBatchSize) {
		if err := exporter.ExportSpans(ctx, batch); err != nil {
			return "", fmt.Errorf("send the spans: %w", err)
		}
	}
	return spans[0].SpanContext().TraceID().String(), nil
}

func trafficSpans(ctx context.Context, run, experiment string, record traffic.Record) []sdk.ReadOnlySpan {
	tracers := map[string]trace.Tracer{}
	tracerOf := func(service string) trace.Tracer {
		if tracers[service] == nil {
			named := resource.NewSchemaless(attribute.String("service.name", service))
			tracers[service] = sdk.NewTracerProvider(sdk.WithResource(named), sdk.WithSampler(sdk.AlwaysSample())).Tracer(scope)
		}
		return tracers[service]
	}
	var spans []sdk.ReadOnlySpan
	end := func(span trace.Span, at time.Time) {
		span.End(trace.WithTimestamp(at))
		if ended, ok := span.(sdk.ReadOnlySpan); ok {
			spans = append(spans, ended)
		}
	}

	ctx, root := tracerOf("shakedown").Start(ctx, experiment, trace.WithTimestamp(record.Since()), trace.WithAttributes(attribute.String("shakedown.run", run)))
	for _, mark := range record.Marks {
		root.AddEvent(mark.Words, trace.WithTimestamp(mark.At))
	}
	end(root, record.Until)
	for _, x := range record.Exchanges {
		_, span := tracerOf(path.Base(x.From)).Start(ctx, x.Title(), trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(x.At), trace.WithAttributes(
			attribute.String("k8s.pod.name", x.Caller), attribute.String("peer.service", path.Base(x.To)), attribute.String("network.protocol.name", x.Protocol),
			attribute.String("shakedown.outcome", x.Outcome), attribute.StringSlice("shakedown.notes", x.Notes())))
		if x.Cut || x.Duplicate {
			span.SetStatus(codes.Error, strings.Join(x.Notes(), "; "))
		}
		end(span, x.At.Add(x.Took))
	}
	return spans
}

package telemetrytest

import (
	"encoding/hex"
	"fmt"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
)

// A Span is one that arrived. Its IDs are in hexadecimal, and a root's ParentID is empty.
type Span struct {
	Service, Name             string
	TraceID, SpanID, ParentID string
	Start, End                time.Time
	Attributes                map[string]string
	// Status and Events hold the rest of the span's text, for tests that look for leaks.
	Status string
	Events []string
}

// A Point is one series of a counter or histogram.
type Point struct {
	Name       string
	Attributes map[string]string
	// Value is a counter's total, or the sum of a histogram's Count measurements.
	Value float64
	Count uint64
}

func spansOf(resource *trace.ResourceSpans) []Span {
	var spans []Span
	for _, scope := range resource.GetScopeSpans() {
		for _, s := range scope.GetSpans() {
			span := Span{
				Service:    attributesOf(resource.GetResource().GetAttributes())["service.name"],
				Name:       s.GetName(),
				TraceID:    hex.EncodeToString(s.GetTraceId()),
				SpanID:     hex.EncodeToString(s.GetSpanId()),
				ParentID:   hex.EncodeToString(s.GetParentSpanId()),
				Start:      time.Unix(0, int64(s.GetStartTimeUnixNano())),
				End:        time.Unix(0, int64(s.GetEndTimeUnixNano())),
				Attributes: attributesOf(s.GetAttributes()),
				Status:     s.GetStatus().GetMessage(),
			}
			for _, event := range s.GetEvents() {
				span.Events = append(span.Events, fmt.Sprintf("%s %v", event.GetName(), attributesOf(event.GetAttributes())))
			}
			spans = append(spans, span)
		}
	}
	return spans
}

func pointsOf(resource *metrics.ResourceMetrics) []Point {
	var points []Point
	for _, scope := range resource.GetScopeMetrics() {
		for _, m := range scope.GetMetrics() {
			for _, p := range m.GetSum().GetDataPoints() {
				points = append(points, Point{Name: m.GetName(), Attributes: attributesOf(p.GetAttributes()), Value: float64(p.GetAsInt()) + p.GetAsDouble()})
			}
			for _, p := range m.GetHistogram().GetDataPoints() {
				points = append(points, Point{Name: m.GetName(), Attributes: attributesOf(p.GetAttributes()), Value: p.GetSum(), Count: p.GetCount()})
			}
		}
	}
	return points
}

func attributesOf(pairs []*common.KeyValue) map[string]string {
	attributes := map[string]string{}
	for _, pair := range pairs {
		switch value := pair.GetValue().GetValue().(type) {
		case *common.AnyValue_StringValue:
			attributes[pair.GetKey()] = value.StringValue
		case *common.AnyValue_BoolValue:
			attributes[pair.GetKey()] = fmt.Sprint(value.BoolValue)
		case *common.AnyValue_IntValue:
			attributes[pair.GetKey()] = fmt.Sprint(value.IntValue)
		default:
			attributes[pair.GetKey()] = pair.GetValue().String()
		}
	}
	return attributes
}

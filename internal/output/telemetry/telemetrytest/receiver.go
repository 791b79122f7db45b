// Package telemetrytest is an OTLP receiver on loopback, over both HTTP and gRPC, that keeps what it gets.
package telemetrytest

import (
	"compress/gzip"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	metricsservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A Receiver collects spans and metrics until its test ends.
type Receiver struct {
	httpURL, grpcURL string

	mu     sync.Mutex
	spans  []Span
	points []Point
}

// New starts a receiver.
func New(t testing.TB) *Receiver {
	t.Helper()
	r := &Receiver{}
	traces, metrics := traceService{receiver: r}, metricsService{receiver: r}

	mux := http.NewServeMux()
	mux.Handle("POST /v1/traces", overHTTP(traces.Export))
	mux.Handle("POST /v1/metrics", overHTTP(metrics.Export))
	httpServer := httptest.NewServer(mux)
	t.Cleanup(httpServer.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	grpcServer := grpc.NewServer()
	traceservice.RegisterTraceServiceServer(grpcServer, traces)
	metricsservice.RegisterMetricsServiceServer(grpcServer, metrics)
	go func() { _ = grpcServer.Serve(listener) }()
	t.Cleanup(grpcServer.Stop)

	r.httpURL, r.grpcURL = httpServer.URL, "http://"+listener.Addr().String()
	return r
}

// Env holds the settings that send telemetry here over HTTP.
func (r *Receiver) Env() []string { return env(r.httpURL, "http/protobuf") }

// GRPCEnv holds the settings that send telemetry here over gRPC.
func (r *Receiver) GRPCEnv() []string { return env(r.grpcURL, "grpc") }

func env(endpoint, protocol string) []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}
}

// Spans lists the spans so far, in order of arrival.
func (r *Receiver) Spans() []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

// Points lists the points so far, in order of arrival. Each export repeats a series with its new total.
func (r *Receiver) Points() []Point {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.points)
}

type traceService struct {
	traceservice.UnimplementedTraceServiceServer
	receiver *Receiver
}

func (s traceService) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	s.receiver.mu.Lock()
	defer s.receiver.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		s.receiver.spans = append(s.receiver.spans, spansOf(resource)...)
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricsService struct {
	metricsservice.UnimplementedMetricsServiceServer
	receiver *Receiver
}

func (s metricsService) Export(_ context.Context, request *metricsservice.ExportMetricsServiceRequest) (*metricsservice.ExportMetricsServiceResponse, error) {
	s.receiver.mu.Lock()
	defer s.receiver.mu.Unlock()
	for _, resource := range request.GetResourceMetrics() {
		s.receiver.points = append(s.receiver.points, pointsOf(resource)...)
	}
	return &metricsservice.ExportMetricsServiceResponse{}, nil
}

// overHTTP serves a gRPC method as OTLP/HTTP does. An empty body is the encoding of an empty response.
func overHTTP[Request, Response proto.Message](export func(context.Context, Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var none Request
		request := none.ProtoReflect().New().Interface().(Request)
		err := decode(r, request)
		if err == nil {
			_, err = export(r.Context(), request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/x-protobuf")
	}
}

func decode(r *http.Request, into proto.Message) (err error) {
	body := r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	encoded, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return proto.Unmarshal(encoded, into)
}

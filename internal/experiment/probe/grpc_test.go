package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// testService is gRPC's own interoperability service. It echoes the payload, or fails with the code that it is asked for.
type testService struct {
	pb.UnimplementedTestServiceServer
	calls atomic.Int32
}

func (s *testService) UnaryCall(ctx context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	s.calls.Add(1)
	_ = grpc.SetTrailer(ctx, metadata.Pairs("served-by", "test"))
	return &pb.SimpleResponse{Payload: r.Payload, Username: strings.Join(metadata.ValueFromIncomingContext(ctx, "user"), "")},
		status.Error(codes.Code(r.GetResponseStatus().GetCode()), "100% canary")
}

func (*testService) StreamingOutputCall(r *pb.StreamingOutputCallRequest, stream grpc.ServerStreamingServer[pb.StreamingOutputCallResponse]) error {
	return errors.Join(stream.Send(&pb.StreamingOutputCallResponse{}), stream.Send(&pb.StreamingOutputCallResponse{Payload: r.Payload}))
}

func serveGRPC(t *testing.T, n *namespace, address string, register func(*grpc.Server), options ...grpc.ServerOption) *testService {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, service := grpc.NewServer(options...), &testService{}
	pb.RegisterTestServiceServer(server, service)
	register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	n.servers[address] = listener.Addr().String()
	return service
}

func withReflection(s *grpc.Server) { reflection.RegisterV1(s) }

func descriptorSet(t *testing.T, files ...protoreflect.FileDescriptor) []byte {
	var set descriptorpb.FileDescriptorSet
	for _, file := range files {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	encoded, err := proto.Marshal(&set)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

const unary = `"address": "api:9090", "method": "grpc.testing.TestService/UnaryCall"`

func TestGRPCFindsItsMethodInEachWay(t *testing.T) {
	selfSigned := httptest.NewTLSServer(nil)
	defer selfSigned.Close()
	for name, c := range map[string]struct {
		keys     string
		register func(*grpc.Server)
		options  []grpc.ServerOption
	}{
		"reflection": {register: withReflection},
		"older reflection": {register: func(s *grpc.Server) {
			grpc_reflection_v1alpha.RegisterServerReflectionServer(s, reflection.NewServer(reflection.ServerOptions{Services: s}))
		}},
		"descriptors": {keys: `, "descriptors": "api.binpb"`, register: func(*grpc.Server) {}},
		"TLS":         {`, "tls": true`, withReflection, []grpc.ServerOption{grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: selfSigned.TLS.Certificates}))}},
	} {
		t.Run(name, func(t *testing.T) {
			p, n := serve(t, nil)
			service := serveGRPC(t, n, "api:9090", c.register, c.options...)
			probe := written(t, `"grpc": {`+unary+c.keys+`, "bytes": "text", "json": {"payload": {"body": "k/${n}"}}, "headers": {"user": "${n}"}},
				"fields": {"code": "code", "echo": "body.payload.body", "user": "body.username", "unset": "body.oauth_scope", "by": "headers['served-by']"}`)
			probe.GRPC.DescriptorSet = descriptorSet(t, pb.File_grpc_testing_test_proto, pb.File_grpc_testing_messages_proto)
			scope, want := NewScope(field.Set{"n": field.Int(7)}, Memory{}), wantFields(t, `{"code": "OK", "echo": "k/7", "user": "7", "unset": "", "by": "test"}`)
			want(p.Act(t.Context(), probe, scope))
			want(p.Observe(t.Context(), probe, scope))
			if service.calls.Load() != 2 {
				t.Errorf("two probes made %d calls", service.calls.Load())
			}
		})
	}
}

func TestGRPCAnswers(t *testing.T) {
	p, n := serve(t, nil)
	serveGRPC(t, n, "api:9090", withReflection)
	observe := func(probe string) (field.Set, error) { return p.Observe(t.Context(), written(t, probe), empty()) }

	wantFields(t, `{"n": 2, "last": "aGk="}`)(observe(`"grpc": {"address": "api:9090", "method": "grpc.testing.TestService/StreamingOutputCall",
		"json": {"payload": {"body": "aGk="}}}, "fields": {"n": "size(messages)", "last": "body.payload.body"}`))
	const notFound = `"grpc": {` + unary + `, "json": {"responseStatus": {"code": 5}}}, `
	wantSome(t, `{"code": "NOT_FOUND"}`, "got code NOT_FOUND")(observe(notFound + `"fields": {"code": "code", "n": "size(messages)"}`))
	wantFields(t, `{"why": "100% canary"}`)(observe(notFound + `"ok": "code == 'NOT_FOUND'", "fields": {"why": "message"}`))

	n.servers["127.0.0.2:9090"], n.pods = n.servers["api:9090"], []Pod{{"a", "127.0.0.2"}, {"b", "127.0.0.3"}}
	wantFields(t, `{"codes": ["OK", "UNAVAILABLE"]}`)(observe(`"grpc": {` + unary + `, "each": "deployment/api"}, "fields": {"codes": "pods.map(p, p.code)"}`))
}

func TestAGRPCStreamRemembers(t *testing.T) {
	p, n := serve(t, nil)
	serveGRPC(t, n, "api:9090", withReflection)
	const stream = `"ok": "code == 'OK'", "repeat": {"count": 6, "every": "1ms"}, ` + fates
	probe := written(t, `"grpc": {`+unary+`, "json": {"response_status": {"code": "${index}", "message": "${index}"}}}, `+stream)
	wantFields(t, `{"acknowledged": [0], "refused": [3, 5], "unknown": [1, 2, 4]}`)(streamed(t, p, probe, empty()))

	fields, err := streamed(t, p, written(t, `"grpc": {`+unary+`, "json": {"response_size": "canary"}}, `+stream), empty())
	wantSome(t, `{"acknowledged": [], "refused": [], "unknown": []}`, "does not fit the method's request")(fields, err)
	if codeOf(err) != verdict.FieldUnknown {
		t.Errorf("want the contract to be blamed, got %v", err)
	}
}

func TestGRPCErrorsSayWhyAndQuoteNothing(t *testing.T) {
	p, n := serve(t, nil)
	serveGRPC(t, n, "api:9090", withReflection)
	serveGRPC(t, n, "bare:9090", func(*grpc.Server) {})
	n.start(t, "web:80", says("canary"), plainHTTP2(false))
	for want, keys := range map[string]string{
		"give the probe `descriptors`": `"address": "bare:9090", "method": "grpc.testing.TestService/UnaryCall"`,
		"reflection does not list it":  `"address": "api:9090", "method": "shop.Orders/Place"`,
		"cannot be called":             `"address": "api:9090", "method": "grpc.testing.TestService/StreamingInputCall"`,
		"is not gRPC":                  `"address": "web:80", "method": "shop.Orders/Place"`,
		"does not fit":                 unary + `, "json": {"canary": 1}`,
		"got code INTERNAL":            unary + `, "json": {"response_status": {"code": 13}}`,
	} {
		if _, err := p.Act(t.Context(), written(t, `"grpc": {`+keys+`}, "ok": "code == 'OK'"`), empty()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("want %q and no canary, got %v", want, err)
		}
	}
}

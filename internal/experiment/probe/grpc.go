package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/rpc"
	"github.com/shakedown/shakedown/scenarios"
)

// Call makes a gRPC call as one HTTP/2 exchange, and not with gRPC's own client, so that the rig sends it exactly once,
// on schedule, and times it inside the cluster.
func (e env) Call(ctx context.Context, probe scenarios.GRPCProbe) ([]scenarios.Reply[scenarios.GRPCResponse], error) {
	return askEach(e, probe.Each, func(pod Pod) (scenarios.GRPCResponse, error) {
		return grpcServer{e, probe, pod}.call(ctx)
	})
}

// A grpcServer is the Service that a probe calls, or one pod behind it.
type grpcServer struct {
	env
	probe scenarios.GRPCProbe
	pod   Pod
}

func (s grpcServer) call(ctx context.Context) (scenarios.GRPCResponse, error) {
	fill := s.filler()
	request := fill.JSON(*cmp.Or(s.probe.JSON, new(field.MapOf(nil))))
	if fill.Err != nil {
		return scenarios.GRPCResponse{}, unsent{fill.Err}
	}
	method, err := s.method(ctx)
	if err != nil {
		return scenarios.GRPCResponse{}, unsent{err}
	}
	message, err := method.Encode(request)
	if err != nil {
		return scenarios.GRPCResponse{}, s.mistake("its json does not fit the method's request", err)
	}
	response, messages, err := s.exchange(ctx, s.probe.Method, message)
	for _, message := range messages {
		value, err := method.Decode(message)
		if err != nil {
			return response, s.mistake("its answer does not fit the method's descriptor", err)
		}
		response.Messages = append(response.Messages, value)
	}
	if err == nil && response.Code != scenarios.GRPCOK {
		s.explain(s.probe.Method+" answered "+response.Code, response.Message)
	}
	return response, err
}

// method looks the method up once for a stream, and anew for any other probe, since an upgrade may have changed it.
func (s grpcServer) method(ctx context.Context) (method rpc.Method, err error) {
	if s.stream != nil && s.stream.method.Load() != nil {
		return *s.stream.method.Load(), nil
	}
	if s.probe.Descriptors == "" {
		method, err = s.reflect(ctx)
	} else if method, err = rpc.Parse(s.probe.DescriptorSet, s.probe.Method); err != nil {
		err = s.mistake("its descriptors cannot be used", err)
	}
	if method.BytesAsText = s.probe.Bytes == "text"; err == nil && s.stream != nil {
		s.stream.method.Store(&method)
	}
	return method, err
}

func (s grpcServer) mistake(what string, cause error) error {
	s.explain("a probe of "+s.probe.Method+": "+what, cause.Error())
	return mistake(what + "; `shakedown logs` says why")
}

const (
	// prefixSize is that of the flag for compression, and of the length, before each message.
	prefixSize = 5

	errNotGRPC Failure = "its answer is not gRPC"
)

// exchange sends one message, and returns the outcome and the messages that came back.
func (s grpcServer) exchange(ctx context.Context, method string, message []byte) (outcome scenarios.GRPCResponse, messages [][]byte, err error) {
	target := url.URL{Scheme: "http", Host: s.probe.Address.String(), Path: "/" + method}
	if s.probe.TLS {
		target.Scheme = "https"
	}
	framed := slices.Concat(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(framed))
	if err != nil {
		return outcome, nil, unsent{err}
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	fill := s.filler()
	if setHeaders(request, s.probe.Headers, fill); fill.Err != nil {
		return outcome, nil, unsent{fill.Err}
	}
	aim(request, s.pod)
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return outcome, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := scenarios.ReadAnswer(response.Body)
	if err != nil {
		return outcome, nil, err
	}
	outcome.Header = http.Header{}
	maps.Copy(outcome.Header, response.Header)
	maps.Copy(outcome.Header, response.Trailer)
	number, statusErr := strconv.ParseInt(outcome.Header.Get("Grpc-Status"), 10, 32)
	messages, err = unframe(body)
	if errors.Join(statusErr, err) != nil {
		return outcome, nil, errNotGRPC
	}
	outcome.Code = cmp.Or(code.Code_name[int32(number)], code.Code_UNKNOWN.String())
	outcome.Message = outcome.Header.Get("Grpc-Message")
	if text, err := url.PathUnescape(outcome.Message); err == nil {
		outcome.Message = text
	}
	return outcome, messages, nil
}

// unframe refuses a compressed message, since the request offered no compression.
func unframe(body []byte) (messages [][]byte, err error) {
	for len(body) > 0 {
		if len(body) < prefixSize || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) > len(body)-prefixSize {
			return nil, errNotGRPC
		}
		end := prefixSize + int(binary.BigEndian.Uint32(body[1:]))
		messages, body = append(messages, body[prefixSize:end]), body[end:]
	}
	return messages, nil
}

package scenarios

import (
	"context"
	"net/http"
	"regexp"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A GRPCProbe calls a gRPC method with one message. Its answer offers code (such as OK or NOT_FOUND), message, headers,
// messages (all that the server sent) and body (the last of them). With each, it offers pods, as an http probe does.
type GRPCProbe struct {
	// Address is a Service's host:port.
	Address Address `json:"address"`
	// Method is written package.Service/Method.
	Method string `json:"method"`
	// JSON is the request, by default an empty one.
	JSON    *field.Value      `json:"json,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	TLS     bool              `json:"tls,omitempty"`
	// Descriptors is a descriptor set, for a server that has no reflection.
	Descriptors string `json:"descriptors,omitempty" format:"path"`
	// Bytes says how fields of type bytes are written, in the request and the answer: base64 or text.
	Bytes string `json:"bytes,omitempty" default:"base64"`
	// Each asks every running pod of a workload, on the address's port.
	Each Workload `json:"each,omitzero"`

	// DescriptorSet is the content of that file, once the project has been loaded. Its tag has no name, so it is no
	// key of a file, but it is stored in a journal, from which a custom fault must be restored with no checkout.
	DescriptorSet []byte `json:",omitempty"`
}

// A GRPCResponse is the outcome of a call. Its header includes the trailer.
type GRPCResponse struct {
	Code, Message string
	Header        http.Header
	Messages      []field.Value
}

// GRPCOK is the code of a call that succeeded.
const GRPCOK = "OK"

var grpcMethod = regexp.MustCompile(`^\w+(\.\w+)*/\w+$`)

func (g *GRPCProbe) check(c checker, at path) {
	c.address(at.To("address"), g.Address)
	c.headers(at.To("headers"), g.Headers)
	c.known(at.To("bytes"), "form of bytes", g.Bytes, []string{"base64", "text"})
	if !grpcMethod.MatchString(g.Method) {
		c.Report(at.To("method"), "%q is not a gRPC method; write package.Service/Method, such as grpc.health.v1.Health/Check", g.Method)
	}
}

func (g *GRPCProbe) answer() answerSpec {
	if g.Each.Name != "" {
		return answerSpec{"a grpc answer with each", []string{"pods"}, `pods.all(p, p.code == "OK")`}
	}
	return answerSpec{"a grpc answer", []string{"code", "message", "headers", "messages", "body"}, `code == "OK"`}
}

// Reach implements ProbeKind.
func (g *GRPCProbe) Reach() ProbeReach {
	reach := ProbeReach{Each: g.Each, OverHTTP: true, HTTP2: true}
	if g.Each.Name == "" {
		reach.Service, reach.ServiceKey = g.Address, "address"
	}
	return reach
}

// Ask implements ProbeKind.
func (g *GRPCProbe) Ask(ctx context.Context, env ProbeEnv) (field.Set, error) {
	replies, err := env.Call(ctx, *g)
	if err != nil {
		return nil, err
	}
	return offerReplies(g.Each, replies, func(r GRPCResponse) field.Set {
		answer := field.Set{"code": field.String(r.Code), "message": field.String(r.Message), "headers": firstValues(r.Header), "messages": field.ListOf(r.Messages)}
		if n := len(r.Messages); n > 0 {
			answer["body"] = r.Messages[n-1]
		}
		return answer
	}, field.Set{"code": field.String("UNAVAILABLE")}), nil
}

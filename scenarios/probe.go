package scenarios

import (
	"cmp"
	"context"
	"io"
	"net"
	"reflect"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A Probe asks the application something, in exactly one of the kinds of probe. Its strings may use ${NAME} for a
// saved value, ${unique} and ${secrets.NAME.KEY}.
type Probe struct {
	// These rows are the table of probe kinds. To add one, write a type that implements ProbeKind in a
	// file such as probe_exec.go, and give it a row here. Nothing else lists the kinds.

	HTTP       *HTTPProbe       `json:"http,omitempty"`
	Exec       *ExecProbe       `json:"exec,omitempty"`
	Prometheus *PrometheusProbe `json:"prometheus,omitempty"`
	GRPC       *GRPCProbe       `json:"grpc,omitempty"`
	SQL        *SQLProbe        `json:"sql,omitempty"`

	// OK is CEL over the answer. For a probe that acts, the default is any answer that is not an error.
	// Without it, an observe probe's error answer gives only the fields that read its status or code.
	OK string `json:"ok,omitempty" format:"cel"`
	// Timeout defaults to 3 seconds for an observe probe, and 30 seconds for the others.
	Timeout Duration `json:"timeout,omitempty"`
	// Fields maps a field's name to CEL over the answer.
	Fields map[string]string `json:"fields,omitempty" format:"cel"`
	// Save maps a name to CEL over the answer. Saved values never enter evidence or history.
	Save map[string]string `json:"save,omitempty" format:"cel"`
	// Repeat makes a start probe a stream. Its answer then offers requests, errors, latency_ms (p50, p90, p95,
	// p99, max), and the lists acknowledged, refused and unknown, which hold each request's ${index}.
	Repeat *Repeat `json:"repeat,omitempty"`
}

// Repeat sends a probe count times, one every so often, whether or not earlier ones have been answered.
type Repeat struct {
	Count int      `json:"count"`
	Every Duration `json:"every"`
	// Refused is CEL over an answer that ok rejects. It names further errors that promise that nothing was done.
	Refused string `json:"refused,omitempty" format:"cel"`

	// IndexIsSaved is true where an earlier probe saves a value named index, which ${index} then stands for.
	IndexIsSaved bool `json:"-"`
}

// The lists in a stream's answer. Each request that has ended is in one of them.
const (
	Acknowledged = "acknowledged"
	Refused      = "refused"
	Unknown      = "unknown"
)

// A ProbeKind is one way to ask the application. Timeouts, ok, fields, save and repeat are the same for every kind.
type ProbeKind interface {
	// check validates the kind's own keys, and fills in their defaults.
	check(c checker, at path)
	// answer describes what Ask returns, so that expressions over it are checked before anything runs.
	answer() answerSpec
	// Reach says what the probe needs of the deployment.
	Reach() ProbeReach
	// Ask runs the probe once, and must return when the context ends. An error's text may quote an address or
	// a payload, so it is replaced by a general one unless the error is a ProbeFailure.
	Ask(ctx context.Context, env ProbeEnv) (field.Set, error)
}

type answerSpec struct {
	// name is what an error message calls the answer, and offers lists its variables.
	name   string
	offers []string
	// success is CEL, the default ok of a probe that acts. Empty accepts any answer.
	success string
}

// A ProbeReach says where a probe goes. Whatever it names is checked against the manifests.
type ProbeReach struct {
	// Service is the Service and port that the probe connects to, and ServiceKey the key that names them.
	Service    Address
	ServiceKey string
	// Each is a workload whose pods are all asked.
	Each Workload
	// Target is the workload in which a command runs. Container points to the key that names its container,
	// so that the default can be filled in.
	Target    Workload
	Container *string
	// Pod is the target's pod as the probe names it, or empty for the oldest.
	Pod string
	// OverHTTP lets the probe use Send and Call. Its actions are then timed inside the cluster, and not by the worker.
	OverHTTP bool
	// HTTP2 rules HTTP/1 out.
	HTTP2 bool
}

// A ProbeEnv is all that a probe can do in the experiment's namespace.
type ProbeEnv interface {
	// Fill replaces each ${NAME} in a text. The methods below do that themselves.
	Fill(text string) (string, error)
	// Dial connects to a Service's host:port. The connection is closed when the context ends, as it does after Ask.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Send returns the Service's response, or with Each that of every running pod.
	Send(ctx context.Context, request HTTPProbe) ([]Reply[HTTPResponse], error)
	// Call is like Send, for a gRPC method.
	Call(ctx context.Context, request GRPCProbe) ([]Reply[GRPCResponse], error)
	// Query runs a statement. An observe probe's runs in a read-only transaction.
	Query(ctx context.Context, statement SQLProbe) (SQLResult, error)
	// Run runs a command in one of the target's running pods.
	Run(ctx context.Context, command ExecProbe) (stdout []byte, exitCode int, err error)
}

// A ProbeFailure says why a probe gave no answer. It reaches evidence, so it must quote no URL and no payload.
type ProbeFailure string

func (f ProbeFailure) Error() string { return string(f) }

// MaxAnswer bounds what is read from one probe, in bytes.
const MaxAnswer = 1 << 20

// ErrTooLong refuses an answer, since its first part alone could give a wrong field.
const ErrTooLong ProbeFailure = "its answer is longer than 1 MiB"

// ReadAnswer reads to the end, or fails with ErrTooLong.
func ReadAnswer(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxAnswer+1))
	if len(data) > MaxAnswer {
		return nil, ErrTooLong
	}
	return data, err
}

// eachKind visits the rows of the table in order. The kind is nil where the probe does not give that key.
func (p Probe) eachKind(visit func(key string, kind ProbeKind)) {
	for _, key := range strictyaml.KeysOf(reflect.TypeFor[Probe]()) {
		value := reflect.ValueOf(p).FieldByIndex(key.Index)
		if kind, isRow := value.Interface().(ProbeKind); isRow && value.IsNil() {
			visit(key.Name, nil)
		} else if isRow {
			visit(key.Name, kind)
		}
	}
}

// Kind returns the kind that the probe gives. It is nil only for a probe that the parser would refuse.
func (p Probe) Kind() (first ProbeKind) {
	p.eachKind(func(_ string, kind ProbeKind) { first = cmp.Or(first, kind) })
	return first
}

// Reach is that of the probe's kind.
func (p Probe) Reach() ProbeReach {
	if kind := p.Kind(); kind != nil {
		return kind.Reach()
	}
	return ProbeReach{}
}

// content offers bytes as text, and also as body where they are JSON.
func content(data []byte) field.Set {
	offered := field.Set{"text": field.String(string(data))}
	if body, err := field.Parse(data); err == nil {
		offered["body"] = body
	}
	return offered
}

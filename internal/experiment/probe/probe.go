// Package probe runs probes against an application, and turns their answers into fields. It has what all kinds
// share: transport, timeouts, saved values and streams. The kinds themselves are in scenarios/probe_*.go.
package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// A Namespace is all that probes can reach.
type Namespace interface {
	// Dial connects to a Service by its name, or to a pod by its address.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Exchange has a request sent and timed inside the cluster. An error is never the application's.
	Exchange(ctx context.Context, request rig.Request) (rig.Answer, error)
	// Ping goes the way that Exec goes, to something that always answers.
	Ping(ctx context.Context) error
	// Pods lists a workload's running pods, oldest first.
	Pods(workload scenarios.Workload) []Pod
	Exec(ctx context.Context, pod, container string, command []string) (stdout []byte, exitCode int, err error)
}

// A Pod is a running pod.
type Pod struct{ Name, IP string }

// A Failure says why a probe gave no answer, in words that are safe for evidence.
type Failure = scenarios.ProbeFailure

const (
	errNoAnswer   Failure = "it got no answer in time"
	errConnection Failure = "its connection failed"
)

// A Rejection is an answer that does not count as a success.
type Rejection struct{ Want, Got string }

func (r Rejection) Error() string { return fmt.Sprintf("want %s, got %s", r.Want, r.Got) }

// A Prober sends probes into one namespace.
type Prober struct {
	// Log hears, once for each reason, why requests of a stream failed. It may be nil.
	Log io.Writer

	namespace Namespace
	// Go sends a request again when a kept-alive connection turns out to be dead. That suits an
	// observation, but an action must never be sent twice, and goes by deliver.
	observing *http.Transport
}

// New makes a Prober.
func New(namespace Namespace) *Prober {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return namespace.Dial(ctx, address) }
	return &Prober{
		namespace: namespace,
		observing: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 4},
	}
}

// Close drops idle connections.
func (p *Prober) Close() { p.observing.CloseIdleConnections() }

// Observe sends a probe that only reads. A field whose expression has no value is left out. Some fields may
// come together with an error, which then says why others are missing.
func (p *Prober) Observe(ctx context.Context, probe scenarios.Probe, scope *Scope) (field.Set, error) {
	answer, err := p.ask(ctx, p.observing, probe, scope)
	if err != nil {
		return nil, err
	}
	if probe.OK == "" && isError(answer) {
		scope.save(evaluate(readingStatus(probe.Save, answer), answer))
		fields, err := fieldsOf(readingStatus(probe.Fields, answer), answer)
		if err == nil && len(fields) < len(probe.Fields) {
			err = Rejection{Want: "a successful answer", Got: outcome(answer)}
		}
		return fields, err
	}
	scope.save(evaluate(probe.Save, answer))
	return fieldsOf(probe.Fields, answer)
}

// Act sends a probe that changes something, once. Later probes depend on all that it saves.
func (p *Prober) Act(ctx context.Context, probe scenarios.Probe, scope *Scope) (field.Set, error) {
	answer, _, err := p.deliver(ctx, probe, scope, nil)
	if err != nil {
		return nil, err
	}
	saved := evaluate(probe.Save, answer)
	for name, source := range probe.Save {
		if _, ok := saved[name]; !ok {
			return nil, Failure(fmt.Sprintf("its answer has no value for %s (%s)", name, source))
		}
	}
	scope.save(saved)
	// The action has been taken, so a field that cannot be worked out is only unknown.
	fields, err := fieldsOf(probe.Fields, answer)
	if err != nil && p.Log != nil {
		fmt.Fprintf(p.Log, "a probe that acts: %v\n", err)
	}
	return fields, nil
}

func (p *Prober) ask(ctx context.Context, transport http.RoundTripper, probe scenarios.Probe, scope *Scope) (field.Set, error) {
	kind := probe.Kind()
	if kind == nil {
		return nil, Failure("it is of no kind that this program knows")
	}
	if !kind.Reach().OverHTTP {
		transport = nil
	}
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout.Std())
	defer cancel()
	answer, err := kind.Ask(ctx, env{p.namespace, transport, scope})
	if err != nil {
		return nil, describe(ctx, err)
	}
	return answer, accept(probe.OK, answer)
}

// describe drops an error's own text, which may quote a URL or an answer.
func describe(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[Failure](err); ok {
		return failure
	} else if rejection, ok := errors.AsType[Rejection](err); ok {
		return rejection
	} else if errors.Is(err, ErrNotSaved) {
		return err
	} else if ctx.Err() != nil {
		return errNoAnswer
	}
	return errConnection
}

// env implements scenarios.ProbeEnv for one probe.
type env struct {
	Namespace
	transport http.RoundTripper
	scope     *Scope
}

func (e env) Fill(text string) (string, error) {
	fill := e.scope.filler()
	text = fill.text(text, nil)
	return text, fill.err
}

func (e env) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := e.Namespace.Dial(ctx, address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func (e env) Run(ctx context.Context, probe scenarios.ExecProbe) (stdout []byte, exitCode int, err error) {
	pods := e.Pods(probe.Target)
	if len(pods) == 0 {
		return nil, 0, Failure(probe.Target.String() + " has no running pod")
	}
	command := make([]string, len(probe.Command))
	for i, word := range probe.Command {
		command[i], err = e.Fill(word)
		if err != nil {
			return nil, 0, err
		}
	}
	return e.Exec(ctx, pods[0].Name, probe.Container, command)
}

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
	"sync"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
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

// unsent marks an error that came before the request left, which can therefore have had no effect.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// A Rejection is an answer that does not count as a success.
type Rejection struct{ Want, Got string }

func (r Rejection) Error() string { return fmt.Sprintf("want %s, got %s", r.Want, r.Got) }

// A Prober sends probes into one namespace.
type Prober struct {
	// Log hears, once for each reason, why requests of a stream failed and what a server said of an error. It may be nil.
	Log io.Writer

	namespace Namespace
	pool      *pool
	// explained holds the kinds of error that Log has heard of.
	explained sync.Map
}

// New makes a Prober.
func New(namespace Namespace) *Prober {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return namespace.Dial(ctx, address) }
	return &Prober{namespace: namespace, pool: &pool{Transport: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 4}}}
}

// Close drops idle connections.
func (p *Prober) Close() { p.pool.CloseIdleConnections() }

// Observe sends a probe that only reads. A field whose expression has no value is left out. Some fields may
// come together with an error, which then says why others are missing.
func (p *Prober) Observe(ctx context.Context, probe scenarios.Probe, scope *Scope) (field.Set, error) {
	answer, err := p.look(ctx, probe, scope)
	if err != nil {
		return nil, err
	}
	if probe.OK == "" && isError(answer) {
		saved, _ := fieldsOfError(probe.Save, answer)
		scope.save(saved)
		fields, err := fieldsOfError(probe.Fields, answer)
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
	delivered, err := p.deliver(ctx, probe, env{scope: scope})
	if err != nil {
		return nil, err
	}
	answer := delivered.answer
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

func (p *Prober) ask(ctx context.Context, probe scenarios.Probe, e env) (field.Set, error) {
	kind := probe.Kind()
	if kind == nil {
		return nil, Failure("it is of no kind that this program knows")
	}
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout.Std())
	defer cancel()
	e.Namespace, e.explain = p.namespace, p.explain
	answer, err := kind.Ask(ctx, e)
	if err != nil {
		return nil, describe(ctx, err)
	}
	err = accept(probe.OK, answer)
	// An action whose outcome on one pod is unknown has not been rejected, and has not succeeded either.
	if failure := podFailure(answer); failure != "" && !e.observing && (err != nil || probe.OK == "") {
		return answer, failure
	}
	return answer, err
}

// explain logs words that may quote a payload, and so cannot be part of an error. It logs the first of each subject.
func (p *Prober) explain(subject, words string) {
	if _, told := p.explained.LoadOrStore(subject, true); !told && p.Log != nil {
		fmt.Fprintf(p.Log, "%s: %.500q\n", subject, words)
	}
}

// describe drops an error's own text, which may quote a URL or an answer.
func describe(ctx context.Context, err error) error {
	if early, ok := errors.AsType[unsent](err); ok {
		return unsent{describe(ctx, early.error)}
	} else if failure, ok := errors.AsType[Failure](err); ok {
		return failure
	} else if rejection, ok := errors.AsType[Rejection](err); ok {
		return rejection
	} else if mistake, ok := errors.AsType[mistake](err); ok {
		return verdict.Found(verdict.FieldUnknown, "%s", mistake)
	} else if errors.Is(err, ErrNotSaved) {
		return err
	} else if ctx.Err() != nil {
		return errNoAnswer
	}
	return errConnection
}

// A mistake is a flaw in the probe itself, which must not count as a failure of the application.
type mistake string

func (m mistake) Error() string { return string(m) }

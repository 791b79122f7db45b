package probe

import (
	"context"
	"errors"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/template"
	"github.com/shakedown/shakedown/scenarios"
)

// env implements scenarios.ProbeEnv for one sending of one probe.
type env struct {
	Namespace
	// transport is nil for a kind that sends no HTTP.
	transport *transport
	scope     *Scope
	observing bool
	explain   func(subject, words string)
	// stream is nil unless this is the request of a stream that has the index.
	stream *stream
	index  int
}

func (e env) filler() *template.Filler {
	if e.stream != nil && !e.stream.probe.Repeat.IndexIsSaved {
		return e.scope.filler(field.Set{"index": field.Int(e.index)})
	}
	return e.scope.filler(nil)
}

func (e env) Fill(text string) (string, error) {
	fill := e.filler()
	text = fill.Text(text)
	return text, fill.Err
}

func (e env) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := e.Namespace.Dial(ctx, address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func (e env) Run(ctx context.Context, probe scenarios.ExecProbe) (stdout []byte, exitCode int, err error) {
	fill := e.filler()
	name, command := fill.Text(probe.Pod), make([]string, len(probe.Command))
	for i, word := range probe.Command {
		command[i] = fill.Text(word)
	}
	pods := e.Pods(probe.Target)
	i := slices.IndexFunc(pods, func(pod Pod) bool { return probe.Pod == "" || pod.Name == name })
	switch {
	case fill.Err != nil:
		return nil, 0, unsent{fill.Err}
	case len(pods) == 0:
		return nil, 0, unsent{Failure(probe.Target.String() + " has no running pod")}
	case i < 0:
		return nil, 0, unsent{Failure("the pod that it names is not a running pod of " + probe.Target.String())}
	}
	return e.Exec(ctx, pods[i].Name, probe.Container, command)
}

// askEach asks every running pod of a workload at once, or else a Service, which is given as the zero Pod. That a pod
// does not answer is its own failure. Any other error, such as the harness's, is that of the whole probe.
func askEach[T any](e env, each scenarios.Workload, ask func(Pod) (T, error)) ([]scenarios.Reply[T], error) {
	if e.transport == nil {
		return nil, Failure("its kind sends HTTP, and does not say so in its Reach")
	}
	if each.Name == "" {
		answer, err := ask(Pod{})
		return []scenarios.Reply[T]{{Answer: answer}}, err
	}
	pods := e.Pods(each)
	if len(pods) == 0 {
		return nil, unsent{Failure(each.String() + " has no running pod")}
	}
	replies := make([]scenarios.Reply[T], len(pods))
	var group errgroup.Group
	for i, pod := range pods {
		group.Go(func() error {
			answer, err := ask(pod)
			replies[i] = scenarios.Reply[T]{Pod: pod.Name, Answer: answer}
			if failure, _ := errors.AsType[Failure](err); failure == errNoAnswer || failure == errConnection {
				replies[i].Failure, err = failure, nil
			} else if early, ok := errors.AsType[unsent](err); ok {
				err = early.error // the other pods may have had the request
			}
			return err
		})
	}
	return replies, group.Wait()
}

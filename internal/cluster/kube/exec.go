package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
)

const outputLimit = 1 << 20

// Output is the result of a command in a container.
type Output struct {
	Stdout, Stderr []byte
	ExitCode       int
	// Truncated is set where either stream had more than 1 MiB.
	Truncated bool
}

// Exec runs a command in a container, with no shell. An error means that the outcome is unknown; a non-zero exit
// code is not an error. Ending ctx does not end the command.
func (n *Namespace) Exec(ctx context.Context, pod, container string, argv []string, stdin io.Reader) (Output, error) {
	if known, found := n.Pod(pod); found && container == "" {
		container = known.Spec.Containers[0].Name
	}
	options := &corev1.PodExecOptions{Container: container, Command: argv, Stdin: stdin != nil, Stdout: true, Stderr: true}
	url := n.podRequest(pod, "exec").VersionedParams(options, scheme.ParameterCodec).URL()
	var stdout, stderr boundedBuffer
	executor, err := remotecommand.NewSPDYExecutor(n.client.config, http.MethodPost, url)
	if err == nil {
		err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: &stdout, Stderr: &stderr})
	}
	exit, exited := errors.AsType[exec.CodeExitError](err)
	if err != nil && !exited {
		// A failed request quotes its URL, which holds the command and perhaps a secret.
		return Output{}, fmt.Errorf("exec in pod %s: %w", pod, withoutQuery{err, url.RawQuery})
	}
	return Output{Stdout: stdout.kept, Stderr: stderr.kept, ExitCode: exit.Code, Truncated: stdout.truncated || stderr.truncated}, nil
}

func (n *Namespace) podRequest(pod, subresource string) *rest.Request {
	return n.client.core.RESTClient().Post().Namespace(n.Name()).Resource("pods").Name(pod).SubResource(subresource)
}

type withoutQuery struct {
	cause error
	query string
}

func (e withoutQuery) Error() string { return strings.ReplaceAll(e.cause.Error(), "?"+e.query, "") }
func (e withoutQuery) Unwrap() error { return e.cause }

// A boundedBuffer discards what does not fit, so that the command can still run to completion.
type boundedBuffer struct {
	kept      []byte
	truncated bool
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	room := min(len(data), outputLimit-len(b.kept))
	b.kept = append(b.kept, data[:room]...)
	b.truncated = b.truncated || room < len(data)
	return len(data), nil
}

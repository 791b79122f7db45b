package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/shakedown/shakedown/internal/host/relay"
)

// dial connects to a port on a pod's loopback. The context bounds only the dialling. The kubelet gives
// no sign of having connected, so a closed port shows as a connection that ends at once.
//
// Each connection has a port-forward of its own: streams that share one have no flow control, and a
// reader that stalls would stall them all.
func (c *Client) dial(ctx context.Context, pod Pod, port int) (net.Conn, error) {
	tunnel, err := c.portForward(ctx, pod)
	if err != nil {
		return nil, fmt.Errorf("forward a port of pod %s: %w", pod.Name, err)
	}
	// Opening a stream waits 30 seconds for its reply, even on a tunnel that has been closed.
	var problems, data httpstream.Stream
	opened := make(chan error, 1)
	go func() {
		var err error
		problems, data, err = openStreams(tunnel, port)
		opened <- err
	}()
	select {
	case err = <-opened:
	case <-tunnel.CloseChan():
		err = io.ErrUnexpectedEOF
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		_ = tunnel.Close()
		return nil, fmt.Errorf("forward port %d of pod %s: %w", port, pod.Name, err)
	}
	// The pipe adds the deadlines that a stream lacks.
	near, far := net.Pipe()
	go relay.Join(context.WithoutCancel(ctx), far, forwardedPort{data, tunnel})
	go func() {
		if size, _ := io.Copy(io.Discard, problems); size > 0 {
			_, _ = far.Close(), tunnel.Close()
		}
	}()
	return near, nil
}

// A forwardedPort reads and writes a data stream, and closes the whole port-forward that carries it.
type forwardedPort struct {
	io.ReadWriter
	io.Closer
}

func (c *Client) portForward(ctx context.Context, pod Pod) (httpstream.Connection, error) {
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.podRequest(pod.Namespace, pod.Name, "portforward").URL().String(), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, request, portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

func openStreams(tunnel httpstream.Connection, port int) (problems, data httpstream.Stream, err error) {
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	if problems, err = open(corev1.StreamTypeError); err != nil {
		return nil, nil, err
	}
	data, err = open(corev1.StreamTypeData)
	return problems, data, err
}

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
		container = known.defaultContainer()
	}
	options := &corev1.PodExecOptions{Container: container, Command: argv, Stdin: stdin != nil, Stdout: true, Stderr: true}
	url := n.client.podRequest(n.Name(), pod, "exec").VersionedParams(options, scheme.ParameterCodec).URL()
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

func (c *Client) podRequest(namespace, pod, subresource string) *rest.Request {
	return c.core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource(subresource)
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

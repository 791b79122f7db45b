package k3d

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/k3d-io/k3d/v5/pkg/runtimes/docker"
	"k8s.io/apimachinery/pkg/util/wait"
)

// engine is a Docker client that acts for one owner.
type engine struct {
	client.APIClient
	owner string
}

// dial finds the engine as the library and the docker command do: by DOCKER_HOST or the current context.
func dial() (client.APIClient, error) {
	silence()
	return docker.GetDockerClient()
}

// Available returns the reason why Docker cannot be used, or nil if it can.
func Available(ctx context.Context) error {
	api, err := dial()
	if err != nil {
		return fmt.Errorf("the k3d provider needs Docker: %w", err)
	}
	defer func() { _ = api.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if _, err := api.Ping(ctx); err != nil {
		return fmt.Errorf("the k3d provider needs Docker: %w", err)
	}
	return nil
}

func (p *Provider) connect(do func(engine) error) error {
	// An empty owner would match every cluster that has no label.
	if p.options.Owner == "" {
		return errors.New("the k3d provider has no owner")
	}
	api, err := dial()
	if err != nil {
		return err
	}
	defer func() { _ = api.Close() }()
	return do(engine{api, p.options.Owner})
}

// exec runs a command in a container, and returns its standard output.
func (e engine) exec(ctx context.Context, id string, stdin io.Reader, command []string) ([]byte, error) {
	created, err := e.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: command, AttachStdin: stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, err
	}
	stream, err := e.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if stdin != nil {
		go func() {
			// If the stream breaks, the command fails and says so.
			_, _ = io.Copy(stream.Conn, stdin)
			_ = stream.CloseWrite()
		}()
	}
	var stdout, stderr bytes.Buffer
	// A command that ends before the last of its input can reset the stream, so the exit code decides.
	_, _ = stdcopy.StdCopy(&stdout, &stderr, stream.Reader)
	var state container.ExecInspect
	err = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		state, err = e.ContainerExecInspect(ctx, created.ID)
		return !state.Running, err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command[0], err)
	} else if state.ExitCode != 0 {
		return nil, fmt.Errorf("%s: exit status %d: %s", command[0], state.ExitCode, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.Bytes(), nil
}

// logTail returns the end of a failed node's log as an error, or nil if there is no log.
func (e engine) logTail(ctx context.Context, name string) error {
	var text bytes.Buffer
	if _, err := e.inspect(ctx, name); err == nil {
		if logs, err := e.ContainerLogs(ctx, serverName(name), container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "15"}); err == nil {
			_, _ = stdcopy.StdCopy(&text, &text, logs)
			_ = logs.Close()
		}
	}
	if text.Len() == 0 {
		return nil
	}
	return fmt.Errorf("the node's log ends: %s", bytes.TrimSpace(text.Bytes()))
}

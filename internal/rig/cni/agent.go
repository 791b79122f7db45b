//go:build linux

package cni

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// A Handler is told of every sandbox outside kube-system.
type Handler interface {
	// Add takes over the file of the network namespace. The pod starts only if it succeeds.
	Add(ctx context.Context, sandbox Sandbox, namespace *os.File) error
	// Remove may be repeated, and may come with no Add.
	Remove(id string)
}

// An Agent is the rig's end of the plugin.
type Agent struct{ listener *net.UnixListener }

// Listen opens the socket to which the plugin connects.
func Listen() (Agent, error) {
	listener, err := net.ListenUnix(socket.Net, socket)
	return Agent{listener}, err
}

// Serve answers the plugin until the context ends.
func (a Agent) Serve(ctx context.Context, handler Handler) error {
	defer context.AfterFunc(ctx, func() { _ = a.listener.Close() })()
	for {
		conn, err := a.listener.AcceptUnix()
		if err != nil {
			return fmt.Errorf("wait for the CNI plugin: %w", err)
		}
		go func() {
			defer func() { _ = conn.Close() }()
			var problem string
			if err := handle(ctx, conn, handler); err != nil {
				problem = err.Error()
			}
			_ = json.NewEncoder(conn).Encode(problem) // the runtime tries again if the plugin has gone
		}()
	}
}

func handle(ctx context.Context, conn *net.UnixConn, handler Handler) error {
	message, control := make([]byte, 4096), make([]byte, syscall.CmsgSpace(4))
	size, controlSize, _, _, err := conn.ReadMsgUnix(message, control)
	if err != nil {
		return err
	}
	var sandbox Sandbox
	if err := json.Unmarshal(message[:size], &sandbox); err != nil {
		return err
	}
	if sandbox.Namespace == "" {
		handler.Remove(sandbox.ID)
		return nil
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:controlSize]); len(messages) == 1 {
		if rights, _ := syscall.ParseUnixRights(&messages[0]); len(rights) == 1 {
			return handler.Add(ctx, sandbox, os.NewFile(uintptr(rights[0]), "network namespace"))
		}
	}
	return errors.New("the plugin sent no network namespace")
}

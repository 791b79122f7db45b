// Package daemon lets commands share one background process that hosts Temporal and a worker. The first
// command starts it, and it ends when the last one has left and no run is in progress.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/host/home"
)

// Command is the hidden subcommand that the background process runs.
const Command = "local-stack"

// A Stack is one home's local Temporal and worker.
type Stack struct{ home home.Home }

// At is a home's stack, running or not.
func At(h home.Home) Stack { return Stack{home: h} }

// Path names one of the stack's files.
func (s Stack) Path(name string) string { return s.home.Path("temporal", name) }

// A Server is where a running stack listens.
type Server struct {
	Address string `json:"address"`
	UI      string `json:"ui"`
	UIPort  int    `json:"ui_port"`
	// PID is the background process's.
	PID int `json:"pid"`
}

// Publish tells commands that the stack is ready. A lock says so, since a file would outlive a crash.
func (s Stack) Publish(server Server) (withdraw func(), err error) {
	if err := disk.Save(s.Path("server.json"), server); err != nil {
		return nil, err
	}
	return filelock.Lock(s.Path("ready.lock"))
}

// Running finds a stack that is ready.
func (s Stack) Running() (Server, bool) {
	if !filelock.Held(s.Path("ready.lock")) {
		return Server{}, false
	}
	server, found, _ := disk.Load[Server](s.Path("server.json"))
	return server, found
}

// Join keeps the stack from retiring until leave is called, or this process ends.
func (s Stack) Join() (leave func(), err error) { return filelock.Share(s.Path("users.lock")) }

// Retire returns nil while the stack is needed. Otherwise later commands wait until done is called, and
// then start a new stack.
func (s Stack) Retire(idle func() bool) (done func()) {
	// Asking takes a moment, so the lock that would keep a command waiting comes last.
	if s.InUse() || !idle() {
		return nil
	}
	done, _ = filelock.TryLock(s.Path("users.lock"))
	return done
}

// Ensure starts the stack unless it is running. The caller must have joined.
func (s Stack) Ensure(ctx context.Context) (Server, error) {
	unlock, err := filelock.Lock(s.Path("start.lock"))
	if err != nil {
		return Server{}, err
	}
	defer unlock()
	if server, running := s.Running(); running {
		return server, nil
	}
	exited, err := s.spawn()
	for err == nil {
		select {
		case <-ctx.Done():
			return Server{}, ctx.Err()
		case <-exited:
			log, _ := os.ReadFile(s.Path("stack.log"))
			lines := strings.Split(strings.TrimSpace(string(log)), "\n")
			err = errors.New(strings.TrimPrefix(lines[len(lines)-1], "shakedown: "))
		case <-time.After(10 * time.Millisecond):
			if server, running := s.Running(); running {
				return server, nil
			}
		}
	}
	return Server{}, fmt.Errorf("start the local Temporal and worker: %w (see %s)", err, s.Path("stack.log"))
}

func (s Stack) spawn() (exited <-chan struct{}, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(s.Path("stack.log"), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(self, Command)
	cmd.Env, cmd.Dir = append(os.Environ(), home.Variable+"="+s.home.Dir), s.home.Dir
	// A session of its own, so that Ctrl-C reaches only the command, which then cancels in good order.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(done)
	}()
	return done, nil
}

// AwaitEnd reports whether the stack has ended by the time that the context does.
func (s Stack) AwaitEnd(ctx context.Context) bool {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		return !filelock.Held(s.home.Path("worker.lock")), nil
	}) == nil
}

// InUse reports whether any command has joined.
func (s Stack) InUse() bool {
	unlock, err := filelock.TryLock(s.Path("users.lock"))
	if err == nil {
		unlock()
	}
	return err != nil
}

// RunServer runs Temporal so that it cannot outlive this process, even a killed one: two servers on one
// database would corrupt it. A shell waits on a pipe that only we hold open, and kills the server when it closes.
func (s Stack) RunServer(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	guard := exec.Command("sh", "-c", `read -r ended || kill -KILL "$0"`, fmt.Sprint(cmd.Process.Pid))
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	err = errors.Join(disk.Save(s.Path("temporal.pid.json"), cmd.Process.Pid), cmd.Wait())
	fmt.Fprintln(pipe)
	return errors.Join(err, guard.Wait())
}

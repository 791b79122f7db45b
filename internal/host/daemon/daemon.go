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

	"github.com/cenkalti/backoff/v5"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/host/home"
)

// Command is the hidden subcommand that the background process runs.
const Command = "local-stack"

// A Stack is one home's local Temporal and worker.
type Stack struct{ home home.Home }

// At returns a home's stack, whether or not it is running.
func At(h home.Home) Stack { return Stack{home: h} }

// Path names one of the stack's files.
func (s Stack) Path(name string) string { return s.home.Path("temporal", name) }

// A Server is where a running stack listens.
type Server struct {
	Address string `json:"address"`
	UI      string `json:"ui"`
	UIPort  int    `json:"ui_port"`
	// PID identifies the background process.
	PID int `json:"pid"`
	// Build is its BuildID. The first release recorded none.
	Build string `json:"build,omitempty"`
}

// Begin tells commands that the stack's process is there, ready or not, until end is called or the process dies.
func (s Stack) Begin() (end func(), err error) { return filelock.Lock(s.Path("alive.lock")) }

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

// Orphaned reports whether the file that published a server is gone or names another, as after the home was removed.
// No command could find that server again.
func (s Stack) Orphaned(server Server) bool {
	published, _, err := disk.Load[Server](s.Path("server.json"))
	return err == nil && published != server
}

// Join keeps the stack from retiring until leave is called, or this process ends.
func (s Stack) Join() (leave func(), err error) { return filelock.Share(s.Path("users.lock")) }

// Retire lets the stack end if no command has joined and it is idle, and otherwise returns nil. Later
// commands wait until done is called, and then start a new stack.
func (s Stack) Retire(idle func() bool) (done func()) {
	// idle is slow, so it is called before taking the lock that would keep a command waiting.
	if s.InUse() || !idle() {
		return nil
	}
	done, _ = filelock.TryLock(s.Path("users.lock"))
	return done
}

// StopIfStale stops a stack that runs another build, provided that no command has joined it and it is
// idle. The next Ensure then starts this build. The caller must not have joined.
func (s Stack) StopIfStale(ctx context.Context, build string, idle func(Server) bool) error {
	server, running := s.Running()
	if !running || server.Build == build {
		return nil
	}
	// The stack takes this lock for an instant to see whether it is in use, so one refusal proves nothing.
	unlock, err := backoff.Retry(ctx, func() (func(), error) { return filelock.TryLock(s.Path("users.lock")) },
		backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxTries(3))
	if err != nil {
		return nil
	}
	defer unlock()
	if now, running := s.Running(); !running || now != server || !idle(server) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = syscall.Kill(server.PID, syscall.SIGTERM) // It may have just ended by itself.
	if !s.AwaitEnd(ctx) {
		return fmt.Errorf("the local worker of another version, process %d, did not stop", server.PID)
	}
	return nil
}

// Ensure starts the stack unless it is running. The caller must have joined.
func (s Stack) Ensure(ctx context.Context) (Server, error) {
	unlock, err := filelock.Lock(s.Path("start.lock"))
	if err != nil {
		return Server{}, err
	}
	defer unlock()
	var exited <-chan struct{}
	for err == nil {
		if server, running := s.Running(); running {
			return server, nil
		}
		// One that is starting or stopping holds the ports and the home, so a second could only fail.
		if exited == nil && !filelock.Held(s.Path("alive.lock")) {
			exited, err = s.spawn()
		}
		select {
		case <-ctx.Done():
			return Server{}, ctx.Err()
		case <-exited:
			log, _ := os.ReadFile(s.Path("stack.log"))
			lines := strings.Split(strings.TrimSpace(string(log)), "\n")
			err = errors.New(strings.TrimPrefix(lines[len(lines)-1], "shakedown: "))
		case <-time.After(10 * time.Millisecond):
		}
	}
	return Server{}, fmt.Errorf("start the local Temporal and worker: %w (see %s)", err, s.Path("stack.log"))
}

func (s Stack) spawn() (exited <-chan struct{}, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(s.Path("stack.log"), os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(self, Command)
	cmd.Env, cmd.Dir = append(os.Environ(), home.Variable+"="+s.home.Dir), s.home.Dir
	// A new session keeps Ctrl-C from the stack, so that the command can cancel its run cleanly.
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

package enclosure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/host/filelock"
)

// Files in an enclosure's directory.
const (
	aliveFile   = "alive" // locked for as long as PID 1 lives
	pidFile     = "pid"
	readyFile   = "ready"
	cgroupsFile = "cgroups"
	logFile     = "supervisor.log"
)

const pollInterval = 20 * time.Millisecond

// An Enclosure is identified by the directory that holds its state. Callers must not run Start and Stop concurrently.
type Enclosure struct {
	// Dir is an absolute path with no symbolic link in it.
	Dir string
}

// A Spec says what to run.
type Spec struct {
	// Role selects the function given to Init.
	Role string
	// Keep lists directories that must stay visible inside, even if they lie under a private one.
	Keep []string
	// Handover is passed to the role's function.
	Handover *os.File
}

// Start runs the role in an existing directory, and waits until it calls Ready. After an error, call Stop.
func (e Enclosure) Start(ctx context.Context, spec Spec) error {
	alive, err := e.lockAlive(ctx)
	if err != nil {
		return err
	}
	cmd, err := e.spawn(spec, alive)
	_ = alive.Close()
	if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // how it ended is in its log
	return e.AwaitReady(ctx)
}

// lockAlive takes the lock that PID 1 inherits, so that PID 1 is never alive without it. Package filelock
// cannot do this: its library hides the descriptor, and closing it would unlock the child's copy too.
func (e Enclosure) lockAlive(ctx context.Context) (*os.File, error) {
	file, err := os.OpenFile(e.path(aliveFile), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", file.Name(), err), file.Close())
	}
	return file, nil
}

func (e Enclosure) spawn(spec Spec, alive *os.File) (*exec.Cmd, error) {
	if err := e.makeCgroups(); err != nil {
		return nil, fmt.Errorf("make cgroups: %w", err)
	}
	log, err := os.OpenFile(e.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := &exec.Cmd{
		Path: self,
		Args: append([]string{spec.Role + initSuffix, e.Dir}, spec.Keep...),
		// The caller's environment may hold secrets.
		Env:        []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"},
		Dir:        "/",
		Stdout:     log,
		Stderr:     log,
		ExtraFiles: []*os.File{spec.Handover, alive},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:     true,
			Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		},
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("make namespaces (this needs root with CAP_SYS_ADMIN): %w", err)
	}
	return cmd, nil
}

// Running reports whether the enclosure's PID 1 is alive. It checks a lock, since process IDs are reused.
func (e Enclosure) Running() bool { return filelock.Held(e.path(aliveFile)) }

// Ready tells Start that the role is up. It is called from inside.
func (e Enclosure) Ready() error { return os.WriteFile(e.path(readyFile), nil, 0o600) }

// AwaitReady waits for Ready, and fails with the end of the log if the enclosure stops first.
func (e Enclosure) AwaitReady(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		if !e.Running() {
			return false, errors.New("the supervisor stopped")
		}
		_, err := os.Stat(e.path(readyFile))
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("not ready: %w: %s", err, Tail(e.path(logFile)))
	}
	return nil
}

// Path turns a path inside a running enclosure into one that works outside. It is short enough for a socket.
func (e Enclosure) Path(inside string) (string, error) {
	pid, err := e.PID()
	return fmt.Sprintf("/proc/%d/root%s", pid, inside), err
}

// PID returns the host's ID for the enclosure's first process. It is valid only while Running is true.
func (e Enclosure) PID() (int, error) {
	text, err := os.ReadFile(e.path(pidFile))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}

// Stop kills everything inside and removes the cgroups, from whatever state they are in. The directory stays.
func (e Enclosure) Stop(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		if !e.Running() {
			return true, nil
		}
		return false, e.kill()
	})
	if err != nil {
		return fmt.Errorf("kill the supervisor: %w", err)
	}
	// A cgroup can only be removed once it is empty, so this also proves that every process is gone.
	if err := e.removeCgroups(ctx); err != nil {
		return fmt.Errorf("remove cgroups: %w", err)
	}
	return nil
}

func (e Enclosure) kill() error {
	pid, err := e.PID()
	if err != nil {
		return nil //nolint:nilerr // it has only just started, and is about to write its ID
	}
	// FindProcess pins the process. If the lock is still held after that, the ID was not reused.
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if !e.Running() {
		return nil
	}
	if err := process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (e Enclosure) path(name string) string { return filepath.Join(e.Dir, name) }

// Tail returns the end of a log, for an error message.
func Tail(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return "no log"
	}
	return strings.TrimSpace(string(text[max(0, len(text)-1500):]))
}

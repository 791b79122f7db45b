package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/sandbox/guest"
)

const (
	supervisorVariable = "SHAKEDOWN_SANDBOX_SUPERVISOR"
	controlDescriptor  = 3
)

var initialised bool

// A job is what the harness asks of a supervisor. It travels over a socket, where ps cannot show it.
type job = guest.Job

// Init must be called first in main and in TestMain. When this process was started to supervise a
// command, it does that and never returns.
func Init() {
	initialised = true
	if os.Getenv(supervisorVariable) == "" {
		return
	}
	code, err := supervise()
	if err != nil {
		fmt.Fprintln(os.Stderr, "shakedown sandbox:", err)
		code = guest.NotRun
	}
	os.Exit(code)
}

func supervise() (int, error) {
	// Capabilities and keyrings belong to a thread, and the command must inherit this one's.
	runtime.LockOSThread()
	control, err := adopt(controlDescriptor)
	if err != nil {
		return 0, err
	}
	var j job
	if err := json.NewDecoder(control).Decode(&j); err != nil {
		return 0, fmt.Errorf("read the job: %w", err)
	}
	if err := becomeSupervisor(j.Confined); err != nil {
		return 0, fmt.Errorf("drop privileges: %w", err)
	}
	if j.Confined {
		if err := sendListeners(control, j.Ports); err != nil {
			return 0, err
		}
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	// A pipe made here belongs to the command's user, who can therefore open /dev/stderr.
	output, sink, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	// This byte tells the harness that setup is over, and that any later failure is the command's result.
	if _, err := control.Write([]byte{0}); err != nil {
		return 0, err
	}
	cmd := exec.Command(j.Args[0], j.Args[1:]...)
	cmd.Dir, cmd.Env = j.Dir, append([]string{}, j.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(j.Stdin), sink, sink
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	_ = sink.Close()

	// Writing to a harness that has died must not kill the supervisor before it has killed the tree.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	copied, orphaned, ended := drain(os.Stdout, output), drain(io.Discard, control), make(chan int, 1)
	go func() { ended <- guest.ReapUntil(cmd.Process.Pid) }()
	code := guest.Killed
	select {
	case code = <-ended:
	case <-orphaned:
	case <-signals:
	}
	killTree(cmd.Process.Pid)
	select {
	case <-copied:
	case <-time.After(grace / 2): // Without isolation, a process out of our reach may hold the pipe.
	}
	return code, nil
}

// sendListeners opens the sandbox's only ways out. The harness accepts on them from its own network.
func sendListeners(control *net.UnixConn, ports []int) error {
	addresses := []string{loopback(guest.ProxyPort)}
	for _, port := range ports {
		addresses = append(addresses, loopback(port))
	}
	for _, address := range addresses {
		listener, err := net.Listen("tcp4", address)
		if err != nil {
			return fmt.Errorf("open a port, which must be from 1024 to 65535: %w", err)
		}
		raw, err := listener.(*net.TCPListener).SyscallConn()
		if err != nil {
			return err
		}
		var sending error
		err = raw.Control(func(descriptor uintptr) {
			_, _, sending = control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(descriptor)), nil)
		})
		if err := errors.Join(err, sending, listener.Close()); err != nil {
			return err
		}
	}
	return nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func drain(to io.Writer, from io.Reader) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(to, from)
	}()
	return done
}

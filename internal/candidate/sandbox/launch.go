package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/sandbox/guest"
	"github.com/shakedown/shakedown/internal/host/relay"
)

// grace is how long a supervisor has to end its tree before it is killed itself.
const grace = 10 * time.Second

// launch starts a supervisor, sends it the job and waits for the command's exit code. The supervisor kills
// everything when its control socket closes, whether because ctx ended or because the harness was killed.
func launch(ctx context.Context, argv []string, j job, g *gateway, output io.Writer) (int, error) {
	if !initialised {
		return 0, errors.New("sandbox.Init must be called first in main or TestMain")
	}
	control, theirs, err := socketPair()
	if err != nil {
		return 0, fmt.Errorf("connect to the supervisor: %w", err)
	}
	defer func() { _ = control.Close() }()

	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = []string{supervisorVariable + "=1"}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.ExtraFiles = []*os.File{theirs}
	// A session of its own has no terminal into which the command could type.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = control.Close, grace
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return 0, fmt.Errorf("start the supervisor: %w", err)
	}

	serving, stop := context.WithCancel(ctx)
	defer stop()
	failure := handOff(serving, control, j, g)
	if failure != nil {
		_ = control.Close()
	}
	_ = cmd.Wait() // The process state says all that matters.
	if cmd.ProcessState == nil {
		return 0, errors.New("lost the supervisor")
	}
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		// Killing bubblewrap leaves the supervisor, which shares its process group.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	if failure != nil {
		return 0, fmt.Errorf("start the command: %w", failure)
	}
	return guest.ExitCode(status), nil
}

// handOff sends the job, and serves the listeners that come back from inside the sandbox until ctx ends.
func handOff(ctx context.Context, control *net.UnixConn, j job, g *gateway) error {
	if err := json.NewEncoder(control).Encode(j); err != nil {
		return err
	}
	if j.Confined {
		listener, err := receiveListener(control)
		if err != nil {
			return err
		}
		go g.serve(ctx, listener)
		for _, port := range j.Ports {
			forwarded, err := receiveListener(control)
			if err != nil {
				return err
			}
			go func() { _ = relay.Serve(ctx, forwarded, maxConnections, relay.TCP(loopback(port))) }()
		}
	}
	_, err := io.ReadFull(control, make([]byte, 1))
	if errors.Is(err, io.EOF) {
		return errSupervisorEnded
	}
	return err
}

var errSupervisorEnded = errors.New("the supervisor ended early, and the output says why")

func receiveListener(control *net.UnixConn) (net.Listener, error) {
	extra := make([]byte, syscall.CmsgSpace(4))
	_, n, _, _, err := control.ReadMsgUnix(make([]byte, 1), extra)
	if err != nil || n == 0 {
		return nil, errSupervisorEnded
	}
	messages, err := syscall.ParseSocketControlMessage(extra[:n])
	if err != nil {
		return nil, err
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptors[0]), "listener")
	defer func() { _ = file.Close() }()
	return net.FileListener(file)
}

func socketPair() (*net.UnixConn, *os.File, error) {
	// No other child may inherit an end, or the socket would stay open after the harness dies.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "control")
	ours, err := adopt(uintptr(pair[0]))
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// adopt replaces a descriptor with a connection that children do not inherit.
func adopt(descriptor uintptr) (*net.UnixConn, error) {
	file := os.NewFile(descriptor, "control")
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("the control descriptor is not a unix socket")
	}
	return socket, nil
}

package guest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/host/relay"
)

// Supervise runs a job as process 1 of a container, and returns its exit code. All else ends with that process.
func Supervise() (int, error) {
	// The command shares our user, and must not be able to trace us. A signal from it only gets it killed.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, err
	}
	session, err := Streams(os.Stdin, os.Stdout, true)
	if err != nil {
		return 0, err
	}
	control, err := session.Accept()
	if err != nil {
		return 0, err
	}
	var j Job
	if err := json.NewDecoder(control).Decode(&j); err != nil {
		return 0, fmt.Errorf("read the job: %w", err)
	}
	for _, port := range append(j.Ports, ProxyPort) {
		listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return 0, fmt.Errorf("open a port: %w", err)
		}
		go func() {
			_ = relay.Serve(context.Background(), listener, relay.Unlimited, func(context.Context) (net.Conn, error) {
				stream, err := session.Open()
				if err != nil {
					return nil, err
				}
				return Stream{stream}, binary.Write(stream, binary.BigEndian, uint16(port))
			})
		}()
	}
	cmd := exec.Command(j.Args[0], j.Args[1:]...)
	cmd.Dir, cmd.Env = j.Dir, append(os.Environ(), j.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(j.Stdin), os.Stderr, os.Stderr
	// The harness answers this byte, and so knows that any later failure is the command's result.
	if _, err := control.Write([]byte{0}); err != nil {
		return 0, err
	}
	if _, err := control.Read(make([]byte, 1)); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "shakedown:", err)
		return NotRun, nil
	}
	ended := make(chan int, 1)
	go func() { ended <- ReapUntil(cmd.Process.Pid) }()
	select {
	case code := <-ended:
		return code, nil
	case <-session.CloseChan():
	case <-signals:
	}
	return Killed, nil
}

package dockertest

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/host/relay"
)

const proxyPath = "/run/docker-proxy"

// initProxy takes over a process that dockerd started to publish a port. Docker's own proxy would listen
// inside the enclosure; this one listens on the loopback of the tests.
func initProxy() {
	if os.Args[0] != proxyPath {
		return
	}
	flags := flag.NewFlagSet(proxyPath, flag.ExitOnError)
	flags.String("proto", "", "")
	flags.Bool("use-listen-fd", false, "")
	hostIP, hostPort := flags.String("host-ip", "", ""), flags.String("host-port", "", "")
	containerIP, containerPort := flags.String("container-ip", "", ""), flags.String("container-port", "", "")
	_ = flags.Parse(os.Args[1:])

	// dockerd reads the outcome from this descriptor.
	outcome := os.NewFile(3, "outcome")
	listener, err := listenOutside(*hostIP, *hostPort)
	if err != nil {
		_, _ = fmt.Fprintf(outcome, "1\n%v", err)
		os.Exit(1)
	}
	_, _ = fmt.Fprint(outcome, "0\n")
	_ = outcome.Close()
	fmt.Fprintln(os.Stderr, relay.Serve(context.Background(), listener, relay.Unlimited, relay.TCP(net.JoinHostPort(*containerIP, *containerPort))))
	os.Exit(1)
}

func listenOutside(ip, port string) (net.Listener, error) {
	if !net.ParseIP(ip).IsLoopback() {
		return nil, fmt.Errorf("the tests' engine publishes ports on loopback only, not on %s", ip)
	}
	// PID 1 holds the namespace that startEngine handed over.
	outside, err := os.Open("/proc/1/fd/3")
	if err != nil {
		return nil, err
	}
	// This thread stays outside, and so stays locked. Connections are dialled from the others.
	runtime.LockOSThread()
	if err := unix.Setns(int(outside.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	return net.Listen("tcp", net.JoinHostPort(ip, port))
}

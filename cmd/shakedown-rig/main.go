// Command shakedown-rig is the harness's helper inside the cluster. Shakedown runs it; people do not.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/inside"
)

var errUsage = errors.New(`usage: shakedown-rig COMMAND

In the rig's pod:
  reach HOST:PORT DURATION   exit 0 as soon as a connection is accepted

In an application's pod:
  install                    copy this program into the rig's volume
  identify                   print the container's identity
  cgroup                     print the container's memory figures
  peers                      print whom the pod has spoken to, and when
  kill|pause|ballast ORDER   inject, read or restore a fault`)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(args []string, stdout io.Writer) error {
	is := func(command string, arguments int) bool { return len(args) == arguments+1 && args[0] == command }
	here := inside.Here()
	switch {
	case is("reach", 2):
		return reach(args[1], args[2])
	case is("install", 0):
		return here.Install(os.Getenv(rig.PodUIDEnv))
	case is("identify", 0):
		target, err := here.Identify()
		return errors.Join(err, rig.WriteReply(stdout, target, err))
	case is("cgroup", 0):
		figures, err := here.Cgroup()
		return errors.Join(err, rig.WriteReply(stdout, figures, err))
	case is("peers", 0):
		peers, err := inside.Peers()
		return errors.Join(err, rig.WriteReply(stdout, peers, err))
	case is(string(rig.Kill), 1), is(string(rig.Pause), 1), is(string(rig.Ballast), 1):
		order, err := parse[rig.Order]("the order", args[1])
		if err != nil {
			return err
		}
		report, err := here.Execute(rig.Effect(args[0]), order)
		return errors.Join(err, rig.WriteReply(stdout, report, err))
	case is(inside.HoldCommand, 2):
		order, err := parse[rig.Order]("the order", args[2])
		if err != nil {
			return err
		}
		return here.Hold(rig.Effect(args[1]), order)
	}
	return errUsage
}

func parse[T any](what, text string) (value T, err error) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return value, fmt.Errorf("read %s as JSON: %w", what, err)
	}
	return value, nil
}

// reach retries, because a new Service's rules take a moment to arrive and the kernel waits a whole second
// before it resends a dropped SYN. The loop uses no library, to keep this program small.
func reach(address, within string) error {
	limit, err := time.ParseDuration(within)
	if err != nil {
		return fmt.Errorf("%w\n%w", err, errUsage)
	}
	for deadline := time.Now().Add(limit); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", address, 300*time.Millisecond)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

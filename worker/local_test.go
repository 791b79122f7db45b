package worker

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/run/runner"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newMachine(t *testing.T) *runner.Machine {
	return must(runner.NewMachine(home.Home{Dir: t.TempDir()}, io.Discard))(t)
}

func TestAMachineHasOneWorkerAtATime(t *testing.T) {
	machine := newMachine(t)
	release := must(Own(machine))(t)
	if _, err := Own(machine); err == nil || !strings.Contains(err.Error(), "a worker is already using") {
		t.Errorf("want a second worker refused, got %v", err)
	}
	release()
	must(Own(machine))(t)()
}

func TestTheLocalServerKeepsItsPortsUnlessOneIsTaken(t *testing.T) {
	stack := daemon.At(home.Home{Dir: t.TempDir()})
	first := must(choosePorts(stack))(t)
	must(stack.Publish(first))(t)()
	if again := must(choosePorts(stack))(t); again != first {
		t.Errorf("want %+v, got %+v", first, again)
	}
	taken := must(net.Listen("tcp", first.Address))(t)
	defer func() { _ = taken.Close() }()
	if moved := must(choosePorts(stack))(t); moved.Address == first.Address || moved.UI != first.UI {
		t.Errorf("want only the address of %+v to change, got %+v", first, moved)
	}
}

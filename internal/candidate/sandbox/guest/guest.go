// Package guest is the part of a sandbox that runs inside it.
package guest

import (
	"errors"
	"syscall"
)

// ProxyPort is on the sandbox's loopback. It is fixed, because Go caches tests that read HTTP_PROXY by its value, and
// above the ephemeral range, so that it does not collide with others.
const ProxyPort = 61128

// Killed is the exit code of a command that had to be stopped.
const Killed = 128 + int(syscall.SIGKILL)

// NotRun is the exit code of a command that could not be started.
const NotRun = 126

// A Job is one command.
type Job struct {
	Args, Env  []string
	Dir, Stdin string
	// Confined means that the supervisor is process 1 of a sandbox.
	Confined bool
	Ports    []int
}

// ReapUntil reaps the orphans that a supervisor adopts, until the command itself exits.
func ReapUntil(command int) int {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case pid == command:
			return ExitCode(status)
		case err != nil && !errors.Is(err, syscall.EINTR):
			return Killed
		}
	}
}

// ExitCode is as a shell gives it.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

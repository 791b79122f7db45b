package enclosure

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
)

const (
	// self still works after the program's file has been replaced or deleted.
	self       = "/proc/self/exe"
	initSuffix = "-init"

	handoverFD = 3
	aliveFD    = 4
)

// Init takes over a process that Start began for this role, and returns at once in any other. Call it first
// in main. The enclosure lives until run returns, or its directory is removed.
func Init(role string, run func(e Enclosure, handover *os.File) error) {
	if len(os.Args) < 2 || os.Args[0] != role && os.Args[0] != role+initSuffix {
		return
	}
	e, keep := Enclosure{Dir: os.Args[1]}, os.Args[2:]
	syscall.CloseOnExec(handoverFD)
	handover := os.NewFile(handoverFD, "handover")

	var err error
	switch {
	case os.Args[0] != role && os.Getpid() == 1:
		err = e.reap(role, handover)
	case os.Args[0] == role && os.Getppid() == 1:
		err = mountPrivate(append(keep, e.Dir))
		if err == nil {
			err = run(e, handover)
		}
	default:
		err = errors.New("not inside an enclosure")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

// reap runs as PID 1. The role runs in a child, because a process that reaps every orphan cannot also wait for
// its own commands, and because a cgroup namespace must be created after entering the cgroups.
func (e Enclosure) reap(role string, handover *os.File) error {
	syscall.CloseOnExec(aliveFD)
	// /proc is still the caller's, so this is the ID by which the caller knows us.
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		return err
	}
	if err := disk.Write(e.path(pidFile), []byte(pid)); err != nil {
		return err
	}
	exits, err := e.openExits()
	if err != nil {
		return fmt.Errorf("open cgroups: %w", err)
	}
	if err := e.enterCgroups(); err != nil {
		return fmt.Errorf("enter cgroups: %w", err)
	}
	cmd := &exec.Cmd{
		Path:        self,
		Args:        append([]string{role}, os.Args[1:]...),
		Stdout:      os.Stdout,
		Stderr:      os.Stderr,
		ExtraFiles:  []*os.File{handover},
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWCGROUP},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go collectOrphans(cmd.Process.Pid, ended)
	awaitEnd(ended)
	return dissolve(exits)
}

// collectOrphans closes ended when the role's process is among them. It goes on afterwards, since a container's first
// process cannot finish dying until the others have been collected.
func collectOrphans(role int, ended chan<- struct{}) {
	for {
		child, err := syscall.Wait4(-1, nil, 0, nil)
		if child == role {
			close(ended)
			role = 0
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// awaitEnd returns when the role has ended, or the enclosure's directory was removed. Nobody could call Stop after that.
func awaitEnd(ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(time.Second):
			var alive syscall.Stat_t
			if syscall.Fstat(aliveFD, &alive) == nil && alive.Nlink == 0 {
				return
			}
		}
	}
}

package sandbox

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func becomeSupervisor(confined bool) error {
	if !confined {
		// As a subreaper, the supervisor adopts daemons that leave the command's session.
		return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	if os.Geteuid() == 0 {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody)); err != nil {
			return err
		}
	}
	// Leave the user's session keyring behind. Where the call is forbidden, so is reading keys.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		// The command shares our user, and could otherwise trace us and choose our exit code.
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
}

// killTree kills our children until none are left, since we adopt the children of each one that dies.
func killTree(command int) {
	_ = syscall.Kill(-command, syscall.SIGKILL)
	for {
		if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); errors.Is(err, syscall.ECHILD) {
			return
		}
		found := children()
		dying := slices.DeleteFunc(found, func(pid int) bool { return errors.Is(syscall.Kill(pid, syscall.SIGKILL), syscall.EPERM) })
		if len(found) > 0 && len(dying) == 0 {
			return // Without isolation, sudo can start what we may not kill.
		}
		for _, pid := range dying {
			_, _ = syscall.Wait4(pid, nil, 0, nil)
		}
	}
}

func children() []int {
	entries, _ := os.ReadDir("/proc")
	self := strconv.Itoa(os.Getpid())
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The state and the parent follow the program's name, which may hold anything.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == self {
			pids = append(pids, pid)
		}
	}
	return pids
}

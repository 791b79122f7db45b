//go:build !linux

package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

func becomeSupervisor(confined bool) error {
	if confined {
		return errors.New("isolation needs Linux")
	}
	return nil
}

// killTree kills the command's process group and every descendant of it. A daemon that has lost both
// its group and its parent cannot be traced to the command here.
func killTree(command int) {
	_ = syscall.Kill(-command, syscall.SIGSTOP)
	table, _ := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=").Output()
	children := map[int][]int{}
	var victims []int
	for line := range strings.Lines(string(table)) {
		var pid, parent, group int
		if _, err := fmt.Sscan(line, &pid, &parent, &group); err != nil {
			continue
		}
		if group == command {
			victims = append(victims, pid)
		} else {
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(victims); i++ {
		victims = append(victims, children[victims[i]]...)
		_ = syscall.Kill(victims[i], syscall.SIGKILL)
	}
	_ = syscall.Kill(-command, syscall.SIGKILL)
}

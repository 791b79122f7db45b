//go:build linux

package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

// members lists the processes that are directly in a cgroup.
func members(dir string) (pids []int) {
	for _, word := range strings.Fields(content(dir, "cgroup.procs")) {
		if pid, err := strconv.Atoi(word); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// move puts a process into a cgroup, unless it has exited.
func move(pid int, dir string) error {
	if err := set(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("move process %d: %w", pid, err)
	}
	return nil
}

// processes lists a container's processes, paused or not.
func (c cgroup) processes() []int {
	// A process that is moved between the first two readings shows in the third.
	pids := slices.Concat(members(c.freezerDir()), members(c.pausedDir()), members(c.freezerDir()))
	slices.Sort(pids)
	return slices.Compact(pids)
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// started is in clock ticks since boot.
func started(pid int) uint64 { return stat(pid, 19) }

func parent(pid int) int { return int(stat(pid, 1)) }

// stat reads one of the figures that follow a program's name, which may itself hold spaces and brackets.
func stat(pid, place int) uint64 {
	text := content(procDir(pid), "stat")
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= place {
		return 0
	}
	figure, _ := strconv.ParseUint(fields[place], 10, 64)
	return figure
}

// kill returns once the container's processes are gone, and their connections with them.
func (c cgroup) kill() error {
	pids := c.processes()
	// The oldest process is killed first, or it might see a child die and exit cleanly.
	slices.SortStableFunc(pids, func(a, b int) int { return cmp.Compare(started(a), started(b)) })
	var handles []*os.Process
	for _, pid := range pids {
		handle, _ := os.FindProcess(pid) // on Linux it never fails
		defer func() { _ = handle.Release() }()
		handles = append(handles, handle)
	}
	// A handle keeps meaning one process, so it is safe to use if its PID is still the container's.
	pids = c.processes()
	for _, handle := range handles {
		if !slices.Contains(pids, handle.Pid) {
			continue
		}
		if err := handle.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return fmt.Errorf("kill process %d: %w", handle.Pid, err)
		}
	}
	return await("the processes to exit", func() bool { return len(c.processes()) == 0 })
}

// Owner returns the ID of the container that has a socket open, or nothing.
func (p *Pod) Owner(inode uint32) string {
	socket := fmt.Sprintf("socket:[%d]", inode)
	for id, c := range p.containers() {
		for _, pid := range c.processes() {
			if slices.Contains(openFiles(pid), socket) {
				return id
			}
		}
	}
	return ""
}

func openFiles(pid int) (targets []string) {
	descriptors, _ := filepath.Glob(procDir(pid) + "/fd/*")
	for _, path := range descriptors {
		target, _ := os.Readlink(path) // one that was closed meanwhile is empty
		targets = append(targets, target)
	}
	return targets
}

// await polls, since cgroup v1 has no event for either an exit or a freeze.
func await(what string, done func() bool) error {
	const limit = 20 * time.Second
	for deadline := time.Now().Add(limit); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return rig.Problemf(rig.Broken, "waited %s for %s", limit, what)
		}
	}
	return nil
}

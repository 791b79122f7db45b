//go:build linux

package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A pause moves a container's processes into a frozen cgroup below its own. Unlike SIGSTOP, no other process can
// see or undo that. The container's own cgroup stays thawed, so the runtime can still exec in it and stop it.
const pausedName = "shakedown-paused"

func (c cgroup) pausedDir() string { return filepath.Join(c.freezerDir(), pausedName) }

// pause repeats, to catch the processes that were forked in the meantime.
func (c cgroup) pause() error {
	file, frozen := "freezer.state", "FROZEN"
	if c.unified() {
		file, frozen = "cgroup.freeze", "1"
	}
	if err := errors.Join(os.Mkdir(c.pausedDir(), 0o700), set(c.pausedDir(), file, frozen)); err != nil {
		return fmt.Errorf("make a frozen cgroup: %w", err)
	}
	var failure error
	err := await("the processes to freeze", func() bool {
		running := members(c.freezerDir())
		for _, pid := range running {
			failure = errors.Join(failure, move(pid, c.pausedDir()))
		}
		return failure != nil || len(running) == 0 && (c.frozen() || len(c.processes()) == 0)
	})
	return errors.Join(failure, err)
}

// frozen is the kernel's word that every paused process has stopped.
func (c cgroup) frozen() bool {
	if c.unified() {
		return strings.Contains(content(c.pausedDir(), "cgroup.events"), "frozen 1")
	}
	return content(c.pausedDir(), "freezer.state") == "FROZEN\n"
}

// thaw moves a paused cgroup's processes back, and removes it.
func thaw(paused string) (failure error) {
	err := await("the processes to thaw", func() bool {
		for _, pid := range members(paused) {
			failure = errors.Join(failure, move(pid, filepath.Dir(paused)))
		}
		err := os.Remove(paused)
		return failure != nil || err == nil || errors.Is(err, fs.ErrNotExist)
	})
	if !exists(paused) {
		return nil
	}
	return errors.Join(failure, err)
}

// releaseKilled thaws the processes that have been sent SIGKILL, which cgroup v1 would keep alive. The kubelet must
// be able to restart a container that fails its liveness probe.
func (c cgroup) releaseKilled() {
	if c.unified() {
		return
	}
	for _, pid := range members(c.pausedDir()) {
		for line := range strings.Lines(content(procDir(pid), "status")) {
			name, mask, _ := strings.Cut(strings.TrimSpace(line), ":\t")
			if pending, _ := strconv.ParseUint(mask, 16, 64); (name == "SigPnd" || name == "ShdPnd") && pending&(1<<(syscall.SIGKILL-1)) != 0 {
				_ = move(pid, c.freezerDir()) // the next look tries again
			}
		}
	}
}

// ReleaseAll ends the pauses and throttles that an earlier instance of the rig has left.
func (c Cgroups) ReleaseAll() (err error) {
	for _, pods := range []string{"kubepods*/*", "kubepods*/*/*"} {
		err = errors.Join(err, c.unthrottle(filepath.Join(c.cpu, pods, "*")))
		left, _ := filepath.Glob(filepath.Join(c.freezer, pods, "*", pausedName))
		for _, paused := range left {
			err = errors.Join(err, thaw(paused))
		}
	}
	return err
}

package inside

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

// A process is identified by its start time as well as its PID, since PIDs are reused.
type process struct {
	PID     int    `json:"pid"`
	Started uint64 `json:"started"`
}

func procFile(pid int, name string) []byte {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // a process that has gone has no files
	return text
}

// readProcess returns a live process and the kernel's letter for its state. The state is empty if it has exited.
func readProcess(pid int) (p process, state string) {
	// The fields follow the program's name, which may itself hold spaces and brackets.
	stat := procFile(pid, "stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" || fields[0] == "X" {
		return process{}, ""
	}
	started, _ := strconv.ParseUint(fields[19], 10, 64)
	return process{PID: pid, Started: started}, fields[0]
}

func (p process) state() string {
	if now, state := readProcess(p.PID); now == p {
		return state
	}
	return ""
}

func (p process) alive() bool   { return p.state() != "" }
func (p process) stopped() bool { return p.state() == "T" }

// cgroupPIDs tells this container's processes from the rest of the pod's, which share its PID namespace.
func cgroupPIDs() ([]int, error) {
	own := procFile(os.Getpid(), "cgroup")
	entries, err := os.ReadDir("/proc")
	if err != nil || len(own) == 0 {
		return nil, rig.Problemf(rig.Broken, "the container's processes cannot be listed")
	}
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && bytes.Equal(procFile(pid, "cgroup"), own) {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// application lists the container's processes other than the rig's own, oldest first.
func (c Container) application() ([]process, error) {
	pids, err := c.PIDs()
	var processes []process
	for _, pid := range pids {
		ours := pid == os.Getpid() || bytes.HasPrefix(procFile(pid, "cmdline"), []byte(c.path(rig.Installed)+"\x00"))
		if p, state := readProcess(pid); state != "" && !ours {
			processes = append(processes, p)
		}
	}
	slices.SortFunc(processes, func(a, b process) int {
		return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.PID, b.PID))
	})
	return processes, err
}

func signal(processes []process, sig syscall.Signal) error {
	for _, p := range processes {
		if !p.alive() {
			continue
		}
		if err := syscall.Kill(p.PID, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("signal process %d: %w", p.PID, err)
		}
	}
	return nil
}

// pause stops the application's processes, and repeats to catch any that were forked in the meantime.
func (c Container) pause(r *record) error {
	for {
		running, err := c.application()
		if err != nil {
			return err
		}
		running = slices.DeleteFunc(running, func(p process) bool { return p.stopped() || slices.Contains(r.Paused, p) })
		if len(running) == 0 {
			return nil
		}
		r.Paused = append(r.Paused, running...)
		if err := r.save(rig.Applied); err != nil {
			return err
		}
		if err := signal(running, syscall.SIGSTOP); err != nil {
			return err
		}
		if err := await("the processes to stop", func() bool { return allStopped(running) }); err != nil {
			return err
		}
	}
}

func countStopped(processes []process) (alive, stopped int) {
	for _, p := range processes {
		state := p.state()
		if state != "" {
			alive++
		}
		if state == "T" {
			stopped++
		}
	}
	return alive, stopped
}

func allStopped(processes []process) bool {
	alive, stopped := countStopped(processes)
	return alive == stopped
}

// resumedByOthers reports whether someone else has sent SIGCONT to a paused process. It waits briefly, because a
// killed process also runs for the moment that it takes to exit.
func resumedByOthers(paused []process) bool {
	return !within(2*time.Second, func() bool { return allStopped(paused) })
}

func await(what string, done func() bool) error {
	if !within(10*time.Second, done) {
		return rig.Problemf(rig.Stuck, "gave up waiting for %s", what)
	}
	return nil
}

// within polls, because only a parent is notified of a process's state. It uses no library, to keep this program small.
func within(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

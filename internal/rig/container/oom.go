//go:build linux

package container

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/rig"
)

// An oomCounter remembers a pod's OOM kills after its cgroups have gone. The runtime's own event cannot be relied
// on: it is lost when inotify instances run out, and may lose the race with the container's exit.
type oomCounter struct {
	mu    sync.Mutex
	total int
	// kills and watches are by container ID, for cgroup v1.
	kills   map[string]int
	watches map[string]*oomWatch
	closed  bool
}

// OOMKills counts since the pod was made. On cgroup v1 a container is watched from the first call that finds it.
func (p *Pod) OOMKills() rig.OOMKills {
	c := &p.oom
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
	case p.unified():
		// The kubelet has the kernel kill a container as a group, which counts as one kill for each process.
		groups, _ := figure(p.memoryDir(), "memory.events", "oom_group_kill ")
		processes, _ := figure(p.memoryDir(), "memory.events", "oom_kill ")
		c.total = cmp.Or(int(cmp.Or(groups, processes)), c.total)
	default:
		c.watch(p.containers())
	}
	return rig.OOMKills{Total: c.total, Whole: p.unified(), Containers: maps.Clone(c.kills)}
}

// Continue carries on the count of the same pod's earlier sandbox. It must come before any other use.
func (p *Pod) Continue(earlier *Pod) {
	counted := earlier.OOMKills()
	p.oom.total = counted.Total
	maps.Copy(p.oom.kills, counted.Containers)
}

// Close takes the last count of a pod that is going.
func (p *Pod) Close() {
	p.OOMKills()
	p.oom.mu.Lock()
	defer p.oom.mu.Unlock()
	p.oom.closed = true
	for _, w := range p.oom.watches {
		_ = unix.Close(w.eventfd)
	}
	clear(p.oom.watches)
}

func (c *oomCounter) watch(containers map[string]cgroup) {
	for id, container := range containers {
		if _, known := c.kills[id]; !known {
			if w, err := watchOOM(container.memoryDir()); err == nil {
				c.watches[id], c.kills[id] = w, w.counted()
			}
		}
	}
	for id, w := range c.watches {
		kills, final := w.read()
		if c.kills[id] = max(c.kills[id], kills); final {
			_ = unix.Close(w.eventfd)
			delete(c.watches, id)
		}
	}
	c.total = 0
	for _, kills := range c.kills {
		c.total += kills
	}
}

// An oomWatch is needed on cgroup v1, where only a container's own cgroup counts its kills, and goes with it. The
// kernel signals the eventfd before each kill in that cgroup or under any above it, and once more after its removal.
type oomWatch struct {
	dir     string
	eventfd int
	// signals counts those that the cgroup has not outlived yet, and signalled is when the last was read.
	signals   uint64
	signalled time.Time
	// gone is whether an earlier reading found the cgroup removed.
	gone bool
}

// killTime is far longer than the kernel takes from a signal to its kill.
const killTime = time.Second

func watchOOM(dir string) (*oomWatch, error) {
	control, err := os.Open(filepath.Join(dir, "memory.oom_control"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = control.Close() }()
	eventfd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if err := set(dir, "cgroup.event_control", fmt.Sprint(eventfd, control.Fd())); err != nil {
		_ = unix.Close(eventfd)
		return nil, err
	}
	return &oomWatch{dir: dir, eventfd: eventfd}, nil
}

func (w *oomWatch) counted() int {
	kills, _ := figure(w.dir, "memory.oom_control", "oom_kill ")
	return int(kills)
}

// read returns at least how many kills there were, and whether no later reading can show more.
func (w *oomWatch) read() (kills int, final bool) {
	var count [8]byte
	if n, _ := unix.Read(w.eventfd, count[:]); n == len(count) {
		w.signals, w.signalled = w.signals+binary.NativeEndian.Uint64(count[:]), time.Now()
	}
	switch {
	case w.signals == 0:
		return 0, false
	case exists(w.dir):
		// The counter has any kill of its own by now, so the signals must not count again at the removal.
		if time.Since(w.signalled) > killTime {
			w.signals = 0
		}
		return w.counted(), false
	}
	// The signal of the removal comes a moment after it, so one more reading is needed to be sure of it.
	final, w.gone = w.gone, true
	return int(min(w.signals-1, 1)), final
}

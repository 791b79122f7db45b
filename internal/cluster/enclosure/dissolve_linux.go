package enclosure

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

// An exit is what PID 1 needs to leave and remove one of the enclosure's cgroups. Its paths go through a descriptor,
// because the role mounts over /sys.
type exit struct {
	cgroup string
	// refuges are the cgroup that PID 1 came from, which may be gone by now, and then those above it.
	refuges []string
}

// openExits must be called before entering the cgroups.
func (e Enclosure) openExits() ([]exit, error) {
	hierarchies, err := findHierarchies()
	if err != nil {
		return nil, err
	}
	cgroups, err := e.Cgroups()
	if err != nil {
		return nil, err
	}
	var exits []exit
	for _, h := range hierarchies {
		fd, err := unix.Open(h.mount, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		through := func(dir string) string {
			return filepath.Join(fmt.Sprint("/proc/self/fd/", fd), strings.TrimPrefix(dir, h.mount))
		}
		var x exit
		for _, dir := range h.lineage() {
			x.refuges = append(x.refuges, through(dir))
		}
		for _, dir := range cgroups {
			if strings.HasPrefix(dir, h.mount+"/") {
				x.cgroup = through(dir)
				exits = append(exits, x)
			}
		}
	}
	return exits, nil
}

// dissolve is PID 1's last act. It kills the other processes and removes the cgroups, which would outlast it.
func dissolve(exits []exit) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// In PID 1 of a namespace, -1 means every other process of that namespace.
	go wait.UntilWithContext(ctx, func(context.Context) { _ = syscall.Kill(-1, syscall.SIGKILL) }, pollInterval)
	var cgroups []string
	for _, x := range exits {
		for _, refuge := range x.refuges {
			if set(refuge, "cgroup.procs", "0") == nil {
				break
			}
		}
		cgroups = append(cgroups, x.cgroup)
	}
	return removeWhenEmpty(ctx, cgroups)
}

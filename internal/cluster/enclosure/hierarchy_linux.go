package enclosure

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// A hierarchy is a mounted tree of cgroups.
type hierarchy struct {
	// controllers is as in /proc/self/cgroup: "cpu,cpuacct", "name=systemd", or empty on v2.
	controllers string
	mount       string
	// own is the directory of this process's cgroup.
	own string
}

func (h hierarchy) unified() bool { return h.controllers == "" }

// findHierarchies returns the v1 hierarchies where the memory controller is on one, and otherwise v2's.
func findHierarchies() ([]hierarchy, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	return parseHierarchies(string(memberships), string(mounts))
}

func parseHierarchies(memberships, mounts string) ([]hierarchy, error) {
	var v1, v2 []hierarchy
	for line := range strings.Lines(memberships) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 {
			continue
		}
		switch h := locate(parts[1], parts[2], mounts); {
		case h.mount == "":
		case h.unified():
			v2 = append(v2, h)
		default:
			v1 = append(v1, h)
		}
	}
	if slices.ContainsFunc(v1, func(h hierarchy) bool { return strings.Contains(h.controllers, "memory") }) {
		return v1, nil
	}
	if v2 == nil {
		return nil, errors.New("no cgroup file system is mounted under " + cgroupRoot)
	}
	return v2, nil
}

// locate finds a hierarchy's mount. The last one wins, since it covers the earlier ones.
func locate(controllers, path, mounts string) hierarchy {
	h := hierarchy{controllers: controllers}
	first, _, _ := strings.Cut(controllers, ",")
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		where, what := strings.Fields(before), strings.Fields(after)
		if len(where) < 5 || len(what) < 3 || !strings.HasPrefix(where[4], cgroupRoot) {
			continue
		}
		if h.unified() && what[0] == "cgroup2" || what[0] == "cgroup" && slices.Contains(strings.Split(what[2], ","), first) {
			// A container without a cgroup namespace has only its own subtree mounted.
			h.mount, h.own = where[4], filepath.Join(where[4], strings.TrimPrefix(path, where[3]))
		}
	}
	return h
}

// Available returns the reason why this process cannot create an enclosure, or nil if it can.
func Available() error {
	if os.Geteuid() != 0 {
		return errors.New("it needs root")
	}
	hierarchies, err := findHierarchies()
	if err != nil {
		return err
	}
	for _, h := range hierarchies {
		parent, err := h.parent(underSystemd())
		if err != nil {
			return err
		}
		if err := unix.Access(parent, unix.W_OK); err != nil {
			return fmt.Errorf("it needs to write to %s, which a container may do only if it is privileged: %w", parent, err)
		}
	}
	return nil
}

package enclosure

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// needed are the v2 controllers without which the kubelet does not start.
var needed = []string{"cpu", "cpuset", "memory", "pids"}

// lacking returns the needed controllers that a control file does not list.
func lacking(dir, file string) []string {
	listed := words(dir, file)
	return slices.DeleteFunc(slices.Clone(needed), func(controller string) bool { return slices.Contains(listed, controller) })
}

func delegates(dir string) bool { return len(lacking(dir, "cgroup.subtree_control")) == 0 }

// underSystemd makes the same test as sd_booted(3).
func underSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// parent is where to make a new cgroup. On v2, one that holds processes cannot hand controllers to children, so it is
// the nearest ancestor that already does. If none does, as in a new container, it is the root, unless systemd manages
// the tree and would undo our changes.
func (h hierarchy) parent(managed bool) (string, error) {
	if !h.unified() {
		return h.own, nil
	}
	lineage := h.lineage()
	if i := slices.IndexFunc(lineage, delegates); i >= 0 {
		return lineage[i], nil
	}
	if managed {
		return "", fmt.Errorf("no cgroup above %s delegates %s: start shakedown with systemd-run --scope -p Delegate=yes", h.own, strings.Join(needed, ", "))
	}
	if missing := lacking(h.mount, "cgroup.controllers"); len(missing) > 0 {
		return "", fmt.Errorf("%s/cgroup.controllers lacks %s: have the host delegate that to this container", h.mount, strings.Join(missing, ", "))
	}
	return h.mount, nil
}

// lineage lists this process's cgroup, and then those above it.
func (h hierarchy) lineage() (dirs []string) {
	for dir := h.own; strings.HasPrefix(dir, h.mount); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// prepareParent returns the parent, once it delegates the controllers.
func (h hierarchy) prepareParent() (string, error) {
	parent, err := h.parent(underSystemd())
	if err != nil || !h.unified() || delegates(parent) {
		return parent, err
	}
	// Docker-in-Docker and k3s give the leaf the same name.
	return parent, delegate(parent, "init")
}

// delegate hands all of a v2 cgroup's controllers to its children. The kernel refuses while the cgroup holds processes,
// unless it is the machine's root, so they are moved into a leaf.
func delegate(dir, leaf string) (err error) {
	// One write enables all or none. The processor's alone would be accepted, and make the children unusable.
	all := "+" + strings.Join(words(dir, "cgroup.controllers"), " +")
	// A process may fork while the others are being moved.
	for range 100 {
		if err = set(dir, "cgroup.subtree_control", all); !errors.Is(err, syscall.EBUSY) {
			break
		}
		if err := moveProcesses(dir, filepath.Join(dir, leaf)); err != nil {
			return err
		}
	}
	if errors.Is(err, syscall.EBUSY) {
		return fmt.Errorf("%s holds processes from outside this container, so it cannot delegate: give the container a cgroup of its own", dir)
	} else if err != nil {
		return fmt.Errorf("delegate the controllers of %s: %w", dir, err)
	}
	return nil
}

func moveProcesses(from, to string) error {
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for _, pid := range words(from, "cgroup.procs") {
		if err := set(to, "cgroup.procs", pid); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return nil
}

// Delegate prepares the cgroup namespace for a container runtime. It moves every process into a leaf, and gives that
// leaf a high weight so that busy containers cannot starve the daemons.
func Delegate() error {
	hierarchies, err := findHierarchies()
	if err != nil {
		return err
	}
	const leaf = "system"
	for _, h := range hierarchies {
		// This comes first, because on v2 the leaf has a weight only once the controller is enabled.
		if h.unified() {
			if err := delegate(h.mount, leaf); err != nil {
				return err
			}
		}
		if err := makeCgroup(filepath.Join(h.mount, leaf), 64); err != nil {
			return err
		}
		if err := moveProcesses(h.mount, filepath.Join(h.mount, leaf)); err != nil {
			return err
		}
	}
	return nil
}

// Package inotify counts the inotify instances that are left for containers. On cgroup v2, containerd takes one for
// each container and each pod, and without one it does not report that container's OOM kill.
package inotify

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Setting is the sysctl that limits each user's instances.
const Setting = "fs.inotify.max_user_instances"

// reserve is what a cluster's daemons and the host's services are taken to hold. Only root on the host can count them all.
const reserve = 32

// A Budget is root's allowance of instances, since containerd runs as root.
type Budget struct{ Limit, Free int }

// Read returns the budget. It does not apply where containers take no instances, or run on another kernel.
func Read() (budget Budget, applies bool) { return read(os.DirFS("/")) }

func read(root fs.FS) (budget Budget, applies bool) {
	if _, err := fs.Stat(root, "sys/fs/cgroup/cgroup.controllers"); err != nil {
		return Budget{}, false
	}
	text, _ := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(Setting, ".", "/"))
	if _, err := fmt.Sscan(string(text), &budget.Limit); err != nil {
		return Budget{}, false
	}
	budget.Free = max(0, budget.Limit-max(reserve, heldByRoot(root)))
	return budget, true
}

// heldByRoot leaves out the processes that cannot be read, or that end meanwhile.
func heldByRoot(root fs.FS) (count int) {
	processes, _ := fs.Glob(root, "proc/[0-9]*")
	for _, process := range processes {
		if status, _ := fs.ReadFile(root, path.Join(process, "status")); !strings.Contains(string(status), "\nUid:\t0\t") {
			continue
		}
		descriptors, _ := fs.ReadDir(root, path.Join(process, "fd"))
		for _, descriptor := range descriptors {
			if target, _ := fs.ReadLink(root, path.Join(process, "fd", descriptor.Name())); target == "anon_inode:inotify" {
				count++
			}
		}
	}
	return count
}

package doctor

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/host/inotify"
	"github.com/shakedown/shakedown/internal/run/provision"
)

// instancesPerCopy is what an application of five pods takes, together with the rig.
const instancesPerCopy = 12

// kernel checks what this machine's kernel does to the containers of a cluster.
func (r Request) kernel(provider string) (checks []Check) {
	if budget, applies := inotify.Read(); applies && provider != "" {
		checks = append(checks, instances(budget, provision.NamespacesAtOnce()))
	}
	if provider == provision.Native && inMemory(r.Home.Dir) {
		checks = append(checks, warning("disk", r.Home.Dir+" is in memory, so the files that a container writes count towards its memory limit",
			"set SHAKEDOWN_HOME to a directory on a disk"))
	}
	return checks
}

// instances compares the budget with the number of copies that the machine's memory would allow.
func instances(budget inotify.Budget, copies int) Check {
	const name = "inotify"
	detail := fmt.Sprintf("%d of %d instances are free, and each pod and container takes one", budget.Free, budget.Limit)
	enough := max(1024, 2*budget.Limit, 2*copies*instancesPerCopy)
	remedy := fmt.Sprintf("on the host, run `sudo sysctl %s=%d`, and put that setting in /etc/sysctl.d to keep it", inotify.Setting, enough)
	switch {
	case budget.Free < instancesPerCopy:
		return problem(name, detail+", so pods may not start", remedy)
	case budget.Free < copies*instancesPerCopy:
		return warning(name, detail+", so fewer experiments will run at once", remedy)
	}
	return ok(name, "%s", detail)
}

// tmpfsMagic is Linux's number for the file system, which package unix has only there.
const tmpfsMagic = 0x01021994

func inMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(nearestExisting(dir), &fs) == nil && fs.Type == tmpfsMagic
}

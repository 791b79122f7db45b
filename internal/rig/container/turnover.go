//go:build linux

package container

import (
	"slices"
	"strings"
)

// A Census lists the processes that a pod's containers have started themselves. The kubelet sees none of them end.
type Census []child

type child struct {
	role
	pid     int
	started uint64
	// networked tells a server or a worker from a script's sleep.
	networked bool
}

// A role is one command line in one run of a container.
type role struct{ container, command string }

// Census leaves out each container's first process and those of an exec, whose parents are outside it.
func (p *Pod) Census() (census Census) {
	for id, c := range p.containers() {
		pids := c.processes()
		for _, pid := range pids {
			if slices.Contains(pids, parent(pid)) {
				networked := slices.ContainsFunc(openFiles(pid), func(target string) bool { return strings.HasPrefix(target, "socket:") })
				census = append(census, child{role{id, content(procDir(pid), "cmdline")}, pid, started(pid), networked})
			}
		}
	}
	return census
}

// Turnover counts the processes of an earlier census that have gone, and that another has taken the place of.
func (now Census) Turnover(earlier Census) (replaced int) {
	gone := map[role]int{}
	for _, c := range earlier {
		if !slices.ContainsFunc(now, c.is) {
			gone[c.role]++
		}
	}
	for _, c := range now {
		if c.networked && gone[c.role] > 0 && !slices.ContainsFunc(earlier, c.is) {
			gone[c.role]--
			replaced++
		}
	}
	return replaced
}

func (c child) is(other child) bool { return c.pid == other.pid && c.started == other.started }

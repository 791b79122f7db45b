//go:build real

package torture

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/kube"
)

// processesOf finds the processes of a pod's first container, by its ID. These helpers ask the kernel, and never the rig.
func processesOf(t testing.TB, pod kube.Pod) (pids []int) {
	status, _ := pod.Container("")
	_, id, found := strings.Cut(status.ContainerID, "://")
	if !found {
		t.Fatalf("pod %s has no container", pod.Name)
	}
	for _, process := range must(os.ReadDir("/proc"))(t) {
		pid, _ := strconv.Atoi(process.Name())
		if cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)); strings.Contains(string(cgroups), id) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// workerCgroup reads files of the worker's cgroups, where its own container has them mounted.
func (s *scene) workerCgroup(patterns ...string) (text []byte) {
	pids := processesOf(s, s.pod("worker"))
	if len(pids) == 0 {
		s.Fatalf("the worker has no process")
	}
	for _, pattern := range patterns {
		for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/root/sys/fs/cgroup/%s", slices.Min(pids), pattern)))(s) {
			content, _ := os.ReadFile(file) // a thaw removes its cgroup
			text = append(text, content...)
		}
	}
	return text
}

var (
	frozenState  = regexp.MustCompile(`(?m)^(FROZEN|FREEZING|frozen 1)$`)
	sharedMemory = regexp.MustCompile(`(?m)^shmem (\d+)$`)
)

func frozen(s *scene) bool {
	return frozenState.Match(s.workerCgroup("freezer/freezer.state", "freezer/*/freezer.state", "cgroup.events", "*/cgroup.events"))
}

// ballasted relies on relay's having no shared memory of its own.
func ballasted(s *scene) bool {
	figure := sharedMemory.FindSubmatch(s.workerCgroup("memory/memory.stat", "memory.stat"))
	if figure == nil {
		s.Fatalf("the worker's cgroup has no figure for shared memory")
	}
	return must(strconv.Atoi(string(figure[1])))(s) > 1<<20
}

func isFrozen(s *scene) {
	if !frozen(s) {
		s.Errorf("the worker is not frozen")
	}
}

func hasBallast(s *scene) {
	if !ballasted(s) {
		s.Errorf("the worker has no ballast to lose")
	}
}

func workerIsFree(s *scene) {
	if frozen, ballasted := frozen(s), ballasted(s); frozen || ballasted {
		s.Errorf("the worker is left frozen (%t) or with a ballast (%t)", frozen, ballasted)
	}
}

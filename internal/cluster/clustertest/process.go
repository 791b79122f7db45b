package clustertest

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Process finds, from this machine, the one process of a pod's first container. The container's ID is in the name
// of its cgroup, so no other cluster's process can be taken for it.
func Process(t testing.TB, pod *corev1.Pod) *os.Process {
	t.Helper()
	var id string
	if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 {
		_, id, _ = strings.Cut(statuses[0].ContainerID, "://")
	}
	if id == "" {
		t.Fatalf("pod %s has no container yet", pod.Name)
	}
	files, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	var pids []int
	for _, file := range files {
		if cgroups, _ := os.ReadFile(file); strings.Contains(string(cgroups), id) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	if len(pids) != 1 {
		t.Fatalf("want one process in pod %s, got %v", pod.Name, pids)
	}
	process, err := os.FindProcess(pids[0])
	check(t, err)
	return process
}

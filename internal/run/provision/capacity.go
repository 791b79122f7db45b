package provision

import (
	"fmt"
	"os"
	"runtime"
)

// An experiment mostly waits, so a core carries several. Memory is budgeted generously: an OOM kill
// caused by a neighbour would be blamed on the candidate.
const (
	experimentsPerCore  = 5
	memoryPerExperiment = 1 << 30
	mostExperiments     = 32
)

// ExperimentsAtOnce is the default for --parallel. GOMAXPROCS follows a container's CPU limit.
func ExperimentsAtOnce() int {
	return max(1, min(experimentsPerCore*runtime.GOMAXPROCS(0), int(memory()/memoryPerExperiment), mostExperiments))
}

// NamespacesAtOnce also counts the experiments in their quiet period, which need memory and little else.
func NamespacesAtOnce() int { return max(1, int(memory()/memoryPerExperiment)) }

// memory is the least of what the machine has free and what our container may use.
func memory() int64 {
	// Without /proc, the cluster runs in Docker's virtual machine, which usually has this much.
	bytes := int64(4 << 30)
	var total, free, available, limit int64
	meminfo, _ := os.ReadFile("/proc/meminfo")
	if _, err := fmt.Sscanf(string(meminfo), "MemTotal: %d kB\nMemFree: %d kB\nMemAvailable: %d kB", &total, &free, &available); err == nil {
		bytes = available << 10
	}
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path)
		if _, err := fmt.Sscan(string(text), &limit); err == nil {
			bytes = min(bytes, limit)
		}
	}
	return bytes
}

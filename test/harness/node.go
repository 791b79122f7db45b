package harness

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Daemon finds a program of the installation's native cluster, by the log that is its output. It is 0 if none runs.
func (i *Installation) Daemon(program string) int {
	logs, _ := filepath.Glob(i.Path("clusters", "native", "*", "log", "node", program+".log"))
	for _, log := range logs {
		if pid := findProcess(program, "fd/1", log); pid != 0 {
			return pid
		}
	}
	return 0
}

// Rig finds the rig of that cluster, which shares the kubelet's process namespace. It is 0 if none runs.
func (i *Installation) Rig() int {
	return findProcess("/shakedown-rig-server", "ns/pid", filepath.Join("/proc", strconv.Itoa(i.Daemon("kubelet")), "ns/pid"))
}

// findProcess returns a process of a program whose entry in /proc leads to a given file.
func findProcess(program, entry, file string) int {
	wanted, err := os.Stat(file)
	if err != nil {
		return 0
	}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		its, err := os.Stat(filepath.Join("/proc", process.Name(), entry))
		command, _ := os.ReadFile(filepath.Join("/proc", process.Name(), "cmdline"))
		if pid, _ := strconv.Atoi(process.Name()); err == nil && os.SameFile(wanted, its) && strings.HasPrefix(string(command), program+"\x00") {
			return pid
		}
	}
	return 0
}

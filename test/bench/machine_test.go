//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/shakedown/shakedown/test/harness"
)

// busySeconds is the processor time that the whole machine has used, which is why it must be idle otherwise.
func busySeconds(t *testing.T) float64 {
	stat, err := os.ReadFile("/proc/stat")
	harness.Must(t, err)
	var user, nice, system, idle, waiting, irq, softIRQ float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &waiting, &irq, &softIRQ)
	harness.Must(t, err)
	return (user + nice + system + irq + softIRQ) / 100
}

// mebibytes reads one figure of a file in /proc.
func mebibytes(t *testing.T, file, name string) float64 {
	text, err := os.ReadFile(filepath.Join("/proc", file))
	harness.Must(t, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + `:\s*(\d+) kB`).FindSubmatch(text)[1]), 64)
	harness.Must(t, err)
	return kib / 1024
}

func peakMiB(t *testing.T, pid int) float64 { return mebibytes(t, fmt.Sprint(pid, "/status"), "VmHWM") }

// heldMiB is the memory that the kernel could not give back: that of processes, and of files on tmpfs.
func heldMiB(t *testing.T) float64 {
	return mebibytes(t, "meminfo", "AnonPages") + mebibytes(t, "meminfo", "Shmem")
}

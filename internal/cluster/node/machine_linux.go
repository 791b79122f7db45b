package node

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/cluster/enclosure"
)

//go:embed config
var config embed.FS

// The capacity that the node advertises. Requests are sized for production, and many copies of an application must fit.
const (
	advertisedCPUs      = 128
	advertisedMemoryKiB = 512 << 20
)

func (n *node) prepareMachine(context.Context) error {
	if err := syscall.Sethostname([]byte(name)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	syscall.Umask(0o022)
	return errors.Join(
		enclosure.Delegate(),
		// On tmpfs, these databases' fsync costs nothing.
		enclosure.Tmpfs("/var/lib/containerd"),
		enclosure.Tmpfs("/var/lib/etcd"),
		n.mountLayers(),
		enclosure.BindDir(filepath.Join(n.Dir, "kubelet"), "/var/lib/kubelet"),
		enclosure.BindDir(filepath.Join(n.Dir, "volumes"), volumeDir),
		enclosure.BindDir(filepath.Join(n.Dir, "log"), "/var/log"),
		os.MkdirAll(logDir, 0o700),
		shieldSysctls(),
		advertiseCapacity(),
	)
}

// shieldSysctls fakes the machine-wide settings that the kubelet wants, so that it does not change the real ones.
func shieldSysctls() error {
	err := errors.Join(enclosure.ReadOnly("/proc/sys/vm"), enclosure.ReadOnly("/proc/sys/kernel"))
	for name, value := range map[string]string{
		"vm/overcommit_memory":      "1",
		"vm/panic_on_oom":           "0",
		"kernel/panic":              "10",
		"kernel/panic_on_oops":      "1",
		"kernel/keys/root_maxkeys":  "1000000",
		"kernel/keys/root_maxbytes": "25000000",
	} {
		if coverErr := enclosure.Cover("/proc/sys/"+name, value+"\n"); !errors.Is(coverErr, fs.ErrNotExist) {
			err = errors.Join(err, coverErr)
		}
	}
	return err
}

// advertiseCapacity overlays the files from which the kubelet measures the machine, since it has no setting for
// capacity. Containers mount their own /proc and /sys, so they see the real figures, and their limits are real.
func advertiseCapacity() error {
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return err
	}
	total := fmt.Sprintf("MemTotal: %d kB", advertisedMemoryKiB)
	if err := enclosure.Cover("/proc/meminfo", regexp.MustCompile(`MemTotal:.*`).ReplaceAllString(string(meminfo), total)); err != nil {
		return err
	}
	if err := enclosure.Tmpfs("/sys/devices/system"); err != nil {
		return err
	}
	var usable unix.CPUSet
	if err := unix.SchedGetaffinity(0, &usable); err != nil {
		return err
	}
	// The kubelet counts the directories for its capacity, and gives pods the processors that have a topology.
	files, last := map[string]string{}, 0
	for cpu, found := 0, 0; cpu < advertisedCPUs || found < usable.Count(); cpu++ {
		last = cpu
		files[fmt.Sprintf("cpu%d/online", cpu)] = "1"
		if usable.IsSet(cpu) {
			found++
			files[fmt.Sprintf("cpu%d/topology/core_id", cpu)] = fmt.Sprint(cpu)
			files[fmt.Sprintf("cpu%d/topology/physical_package_id", cpu)] = "0"
		}
	}
	files["online"] = fmt.Sprintf("0-%d", last)
	for name, text := range files {
		path := filepath.Join("/sys/devices/system/cpu", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text+"\n"), 0o444)); err != nil {
			return err
		}
	}
	return nil
}

// writeConfig fills runDir with the configuration files and the programs, and puts those first on PATH.
func (n *node) writeConfig(context.Context) error {
	files, err := fs.Sub(config, "config")
	if err != nil {
		return err
	}
	if err := os.CopyFS(runDir, files); err != nil {
		return err
	}
	for name, path := range n.Programs {
		if err := os.Symlink(path, filepath.Join(binDir, name)); err != nil {
			return err
		}
	}
	return errors.Join(
		os.Chmod(filepath.Join(binDir, "namespace-ipam"), 0o755),
		n.configureSnapshotter(),
		os.Setenv("PATH", binDir+":"+os.Getenv("PATH")),
	)
}

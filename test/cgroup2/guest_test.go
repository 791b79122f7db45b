//go:build cgroup2

package cgroup2

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/test/harness"
)

// fetch returns a program's path. The guest has no network, so the host fetches all that it will run.
func fetch(t *testing.T, name string) string {
	t.Helper()
	path, err := programs.Path(t.Context(), name, os.Stderr)
	harness.Must(t, err)
	return path
}

// unpacked is the root of the Debian package that a program came from.
func unpacked(program string) string { return filepath.Join(program, "..", "..", "root") }

func execute(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return data
}

func write(t *testing.T, data []byte, path ...string) {
	t.Helper()
	file := filepath.Join(path...)
	harness.Must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	harness.Must(t, os.WriteFile(file, data, 0o755))
}

// indexModules writes what modprobe reads, which the package leaves to its installation. It returns their directory.
func indexModules(t *testing.T, kernel string) string {
	root := unpacked(kernel)
	for _, prefix := range []string{root, filepath.Join(root, "usr")} {
		if versions, _ := os.ReadDir(filepath.Join(prefix, "lib", "modules")); len(versions) == 1 {
			execute(t, "", fetch(t, "busybox"), "depmod", "-b", prefix, versions[0].Name())
			return filepath.Join(prefix, "lib", "modules", versions[0].Name())
		}
	}
	t.Fatalf("%s does not hold one kernel's modules", root)
	return ""
}

// initramfs packs init.sh with the modules that it needs to reach the host's files.
func initramfs(t *testing.T, modules string) string {
	root, busybox := t.TempDir(), fetch(t, "busybox")
	write(t, read(t, "testdata", "init.sh"), root, "init")
	write(t, read(t, busybox), root, "bin", "busybox")
	files := []string{"modules.dep"}
	for line := range strings.Lines(string(read(t, modules, "modules.dep"))) {
		module, dependencies, _ := strings.Cut(line, ":")
		if name, _, _ := strings.Cut(filepath.Base(module), "."); slices.Contains([]string{"virtio_pci", "9pnet_virtio", "9p", "overlay"}, name) {
			files = slices.Concat(files, []string{module}, strings.Fields(dependencies))
		}
	}
	for _, file := range files {
		write(t, read(t, modules, file), root, "lib", "modules", filepath.Base(modules), file)
	}
	archive := filepath.Join(t.TempDir(), "initramfs")
	execute(t, root, "sh", "-c", `find . | "$0" cpio -o -H newc >"$1"`, busybox, archive)
	return archive
}

// boot runs container.sh in a guest with these variables, and returns the directory where it left its results.
func boot(t *testing.T, env map[string]string) (shared string) {
	kernel, qemu := fetch(t, "vmlinuz"), fetch(t, "qemu-system-x86_64")
	modules := indexModules(t, kernel)
	env["MODULES"], env["PATH"], env["HOME"] = filepath.Dir(modules), "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "/root"
	var exports []byte
	for name, value := range env {
		exports = fmt.Appendf(exports, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	shared = t.TempDir()
	write(t, exports, shared, "env")
	for _, script := range []string{"machine.sh", "container.sh"} {
		write(t, read(t, "testdata", script), shared, script)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Minute)
	defer cancel()
	firmware := filepath.Join(unpacked(qemu), "usr", "share")
	cmd := exec.CommandContext(ctx, qemu,
		"-accel", "tcg,thread=multi", "-cpu", "max", "-smp", "2", "-m", "6G",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-L", filepath.Join(firmware, "qemu"), "-L", filepath.Join(firmware, "seabios"),
		"-kernel", kernel, "-initrd", initramfs(t, modules), "-append", "console=ttyS0 quiet panic=-1 mitigations=off",
		"-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
		"-virtfs", "local,path="+shared+",mount_tag=shared,security_model=none",
	)
	cmd.Env = append(os.Environ(), "QEMU_MODULE_DIR="+filepath.Join(unpacked(qemu), "usr", "lib", "x86_64-linux-gnu", "qemu"))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = t.Output(), t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	harness.Must(t, cmd.Run())
	return shared
}

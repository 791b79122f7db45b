package enclosure

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// mountPrivate gives the enclosure its own view of the kernel and of the directories that daemons write to.
func mountPrivate(keep []string) error {
	hierarchies, err := findHierarchies()
	if err != nil {
		return err
	}
	// Making the mounts private stops propagation to the host. Container runtimes then need the root shared again.
	for _, propagation := range []uintptr{syscall.MS_PRIVATE, syscall.MS_SHARED} {
		if err := syscall.Mount("", "/", "", syscall.MS_REC|propagation, ""); err != nil {
			return fmt.Errorf("change the propagation of /: %w", err)
		}
	}
	var kept []*os.File
	for _, dir := range keep {
		file, err := os.Open(dir)
		if err != nil {
			return err
		}
		kept = append(kept, file)
	}
	if err := mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	if err := mount("sysfs", "/sys", "sysfs", 0, ""); err != nil {
		return err
	}
	if err := mountCgroups(hierarchies); err != nil {
		return err
	}
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		if err := Tmpfs(dir); err != nil {
			return err
		}
	}
	for _, file := range kept {
		if _, err := os.Stat(file.Name()); err != nil {
			if err := BindDir(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), file.Name()); err != nil {
				return err
			}
		}
		_ = file.Close()
	}
	return nil
}

// mountCgroups mounts the hierarchies afresh, so that their roots are the enclosure's own cgroups.
func mountCgroups(hierarchies []hierarchy) error {
	if hierarchies[0].unified() {
		return mount("cgroup2", cgroupRoot, "cgroup2", 0, "")
	}
	if err := Tmpfs(cgroupRoot); err != nil {
		return err
	}
	for _, h := range hierarchies {
		name := strings.TrimPrefix(h.controllers, "name=")
		if err := mount("cgroup", filepath.Join(cgroupRoot, name), "cgroup", 0, h.controllers); err != nil {
			return err
		}
		for controller := range strings.SplitSeq(name, ",") {
			if controller != name {
				if err := os.Symlink(name, filepath.Join(cgroupRoot, controller)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Tmpfs mounts an empty in-memory file system on a directory.
func Tmpfs(dir string) error { return mount("tmpfs", dir, "tmpfs", 0, "mode=755") }

// BindDir bind-mounts one directory on another, creating both if needed.
func BindDir(from, to string) error {
	if err := os.MkdirAll(from, 0o755); err != nil {
		return err
	}
	return mount(from, to, "", syscall.MS_BIND|syscall.MS_REC, "")
}

// ReadOnly makes a directory read-only.
func ReadOnly(dir string) error {
	if err := BindDir(dir, dir); err != nil {
		return err
	}
	return mount("", dir, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
}

// Cover bind-mounts a plain file with the given text over an existing file.
func Cover(path, text string) error {
	file, err := os.CreateTemp("/run", "cover-")
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := syscall.Mount(file.Name(), path, "", syscall.MS_BIND, ""); err != nil {
		return fmt.Errorf("cover %s: %w", path, err)
	}
	return nil
}

func mount(source, dir, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := syscall.Mount(source, dir, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s: %w", dir, err)
	}
	return nil
}

package enclosure

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/host/disk"
)

// Cgroups lists the directories of the enclosure's cgroups.
func (e Enclosure) Cgroups() ([]string, error) {
	text, err := os.ReadFile(e.path(cgroupsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), err
}

func (e Enclosure) cgroupName() string {
	return fmt.Sprintf("shakedown-%.8x", sha256.Sum256([]byte(e.Dir)))
}

// makeCgroups creates the cgroups as near to the caller's own as it can, so that the caller's limits apply inside.
func (e Enclosure) makeCgroups() error {
	hierarchies, err := findHierarchies()
	if err != nil {
		return err
	}
	var dirs []string
	for _, h := range hierarchies {
		parent, err := h.prepareParent()
		if err != nil {
			return err
		}
		dirs = append(dirs, filepath.Join(parent, e.cgroupName()))
	}
	// The paths are saved first, because after a crash Stop may be called from another cgroup.
	if err := disk.Write(e.path(cgroupsFile), []byte(strings.Join(dirs, "\n"))); err != nil {
		return err
	}
	for _, dir := range dirs {
		// A weight of three keeps timings inside steady while the caller compiles. With much more, the enclosure
		// would starve the worker that observes it.
		if err := makeCgroup(dir, 3); err != nil {
			return err
		}
	}
	return nil
}

// makeCgroup makes a cgroup that competes for the processor like that many ordinary processes.
func makeCgroup(dir string, weight int) error {
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	settings := map[string]string{"cpu.shares": fmt.Sprint(1024 * weight), "cpu.weight": fmt.Sprint(100 * weight)}
	// On v1 a cpuset takes no process until it has been given processors and memory.
	if _, err := os.Stat(filepath.Join(dir, "tasks")); err == nil {
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			if value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), name)); err == nil {
				settings[name] = string(value)
			}
		}
	}
	for name, value := range settings {
		if err := set(dir, name, value); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (e Enclosure) enterCgroups() error {
	dirs, err := e.Cgroups()
	for _, dir := range dirs {
		err = errors.Join(err, set(dir, "cgroup.procs", "0"))
	}
	return err
}

func (e Enclosure) removeCgroups(ctx context.Context) error {
	dirs, err := e.Cgroups()
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if !strings.HasPrefix(filepath.Base(dir), "shakedown-") {
			return fmt.Errorf("%s names %s, which is not a cgroup of ours", e.path(cgroupsFile), dir)
		}
	}
	return removeWhenEmpty(ctx, dirs)
}

func removeWhenEmpty(ctx context.Context, dirs []string) (err error) {
	_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		err = nil
		for _, dir := range dirs {
			err = errors.Join(err, removeCgroup(dir))
		}
		// EBUSY means that the kernel is still ending the processes.
		return !errors.Is(err, syscall.EBUSY), nil
	})
	return err
}

func removeCgroup(root string) error {
	var tree []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			tree = append(tree, path)
			// A process frozen by v1 does not die of SIGKILL. Other hierarchies have no such file.
			_ = set(path, "freezer.state", "THAWED")
		}
		return nil
	})
	for _, dir := range slices.Backward(tree) {
		if err := syscall.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove %s: %w", dir, err)
		}
	}
	return nil
}

// set writes a control file, and never creates one.
func set(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// words reads a control file. A missing one is empty.
func words(dir, name string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.Fields(string(text))
}

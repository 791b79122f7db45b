//go:build linux

// Package container kills, freezes, throttles and ballasts an application's containers from outside, and counts their OOM
// kills. It finds a container by its pod's UID and its own ID in the node's cgroups, of either version.
package container

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/rig"
)

// Cgroups are the node's.
type Cgroups struct {
	// memory, freezer and cpu are the roots of hierarchies, which are one and the same on v2.
	memory, freezer, cpu string
	// Filler is the command that runs package filler.
	Filler []string
}

// At returns the cgroups that are mounted at a directory.
func At(root string, filler ...string) Cgroups {
	if exists(filepath.Join(root, "cgroup.controllers")) {
		return Cgroups{memory: root, freezer: root, cpu: root, Filler: filler}
	}
	cpu := filepath.Join(root, "cpu,cpuacct")
	if !exists(cpu) {
		cpu = filepath.Join(root, "cpu")
	}
	return Cgroups{memory: filepath.Join(root, "memory"), freezer: filepath.Join(root, "freezer"), cpu: cpu, Filler: filler}
}

func (c Cgroups) unified() bool { return c.memory == c.freezer }

// A cgroup has the same path in every hierarchy.
type cgroup struct {
	Cgroups
	path string
}

func (c cgroup) memoryDir() string  { return filepath.Join(c.memory, c.path) }
func (c cgroup) freezerDir() string { return filepath.Join(c.freezer, c.path) }

// find returns the first cgroup below this one that matches a pattern.
func (c cgroup) find(patterns ...string) (cgroup, bool) {
	for _, pattern := range patterns {
		if matches, _ := filepath.Glob(filepath.Join(c.memoryDir(), pattern)); len(matches) > 0 {
			return cgroup{c.Cgroups, strings.TrimPrefix(matches[0], c.memory)}, true
		}
	}
	return cgroup{}, false
}

var (
	podUID      = regexp.MustCompile(`^[0-9a-f-]{36}$`)
	containerID = regexp.MustCompile(`[0-9a-f]{64}`)
)

// A Pod is a pod's cgroup, which outlives each of its containers.
type Pod struct {
	cgroup
	// Sandbox is the ID of the container that only holds the namespaces, and that the kernel never picks to kill.
	Sandbox string
	oom     oomCounter
}

// Pod finds the cgroup that the kubelet has made for a pod, directly or through systemd.
func (c Cgroups) Pod(uid string) (*Pod, error) {
	name := "*pod" + strings.ReplaceAll(uid, "-", "?") + "*"
	found, ok := cgroup{Cgroups: c}.find("kubepods*/*burstable*/"+name, "kubepods*/*besteffort*/"+name, "kubepods*/"+name)
	if !ok || !podUID.MatchString(uid) {
		return nil, errors.New("the pod has no cgroup under kubepods")
	}
	return &Pod{cgroup: found, oom: oomCounter{kills: map[string]int{}, watches: map[string]*oomWatch{}}}, nil
}

// container finds a container by an ID that may begin with its runtime's name.
func (p *Pod) container(id string) (cgroup, bool) {
	if id = containerID.FindString(id); id == "" {
		return cgroup{}, false
	}
	return p.find("*" + id + "*")
}

// containers returns the cgroup of each container by its ID, but for the sandbox.
func (p *Pod) containers() map[string]cgroup {
	all := map[string]cgroup{}
	entries, _ := os.ReadDir(p.memoryDir()) // a pod that has gone has none
	for _, entry := range entries {
		if id := containerID.FindString(entry.Name()); id != "" && id != p.Sandbox && entry.IsDir() {
			all[id] = cgroup{p.Cgroups, filepath.Join(p.path, entry.Name())}
		}
	}
	return all
}

// figures reads a container's memory figures.
func (c cgroup) figures() (figures rig.Cgroup, err error) {
	limit, usage, inactive := "memory.max", "memory.current", "inactive_file "
	if figures.Version = 2; !c.unified() {
		figures.Version, limit, usage, inactive = 1, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "
	}
	read := func(file, key string) int64 {
		n, found := figure(c.memoryDir(), file, key)
		if !found {
			err = rig.Problemf(rig.Broken, "the cgroup's %s has no %sfigure", file, key)
		}
		return n
	}
	figures.Limit, figures.Usage = read(limit, ""), read(usage, "")
	figures.WorkingSet = max(0, figures.Usage-read("memory.stat", inactive))
	if figures.Limit >= 1<<62 { // version 1's way to say max
		figures.Limit = 0
	}
	return figures, err
}

// figure reads the number after a key in a control file. The word max is 0.
func figure(dir, file, key string) (n int64, found bool) {
	for line := range strings.Lines(content(dir, file)) {
		if word, ok := strings.CutPrefix(strings.TrimSpace(line), key); ok {
			if n, err := strconv.ParseInt(word, 10, 64); err == nil || word == "max" {
				return n, true
			}
		}
	}
	return 0, false
}

// content is empty for a cgroup or a process that has gone.
func content(dir, file string) string {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return string(text)
}

// set writes a control file, and never creates one.
func set(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

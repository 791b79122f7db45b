package enclosure

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestParseHierarchies(t *testing.T) {
	const hybridMounts = `31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
32 30 0:28 /docker/abc /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct
33 30 0:29 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
`
	for name, c := range map[string]struct {
		memberships, mounts string
		want                []hierarchy
	}{
		"v1 wins where it has memory": {"3:rdma:/\n2:memory:/job\n1:cpu,cpuacct:/docker/abc/job\n0::/\n", hybridMounts, []hierarchy{
			{"memory", "/sys/fs/cgroup/memory", "/sys/fs/cgroup/memory/job"},
			{"cpu,cpuacct", "/sys/fs/cgroup/cpu,cpuacct", "/sys/fs/cgroup/cpu,cpuacct/job"},
		}},
		"v2": {"1:name=systemd:/\n0::/user.slice/a.scope\n", "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate\n", []hierarchy{
			{"", "/sys/fs/cgroup", "/sys/fs/cgroup/user.slice/a.scope"},
		}},
		"none": {"0::/\n", "", nil},
	} {
		got, err := parseHierarchies(c.memberships, c.mounts)
		if !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s: want %v, got %v, %v", name, c.want, got, err)
		}
	}
}

func TestOnV2TheParentIsTheNearestThatDelegates(t *testing.T) {
	root := t.TempDir()
	h := hierarchy{mount: root, own: filepath.Join(root, "outer", "inner", "own")}
	if err := os.MkdirAll(h.own, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := h.parent(true); err == nil || !strings.Contains(err.Error(), "Delegate=yes") {
		t.Errorf("with nothing delegated by systemd: %v", err)
	}
	for offered, want := range map[string]string{"cpu memory pids": "", "cpuset cpu io memory pids": root} {
		if err := os.WriteFile(filepath.Join(root, "cgroup.controllers"), []byte(offered), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := h.parent(false); got != want || want == "" && (err == nil || !strings.Contains(err.Error(), "lacks cpuset:")) {
			t.Errorf("in a container with %s: got %q, %v", offered, got, err)
		}
	}
	for dir, enabled := range map[string]string{".": "cpuset cpu io memory pids", "outer": "cpuset cpu memory pids", "outer/inner": "memory pids"} {
		if err := os.WriteFile(filepath.Join(root, dir, "cgroup.subtree_control"), []byte(enabled), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := h.parent(true); err != nil || got != filepath.Join(root, "outer") {
		t.Errorf("got %s, %v", got, err)
	}
}

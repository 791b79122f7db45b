package inotify

import (
	"fmt"
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestBudget(t *testing.T) {
	machine := fstest.MapFS{"proc/sys/fs/inotify/max_user_instances": {Data: []byte("128\n")}}
	hold := func(pid, uid, count int, target string) {
		machine[fmt.Sprintf("proc/%d/status", pid)] = &fstest.MapFile{Data: fmt.Appendf(nil, "Name:\tx\nUid:\t%[1]d\t%[1]d\t%[1]d\t%[1]d\n", uid)}
		for fd := range count {
			machine[fmt.Sprintf("proc/%d/fd/%d", pid, fd)] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
		}
	}
	wantFree := func(what string, free int) {
		t.Helper()
		if got, applies := read(machine); !applies || got != (Budget{Limit: 128, Free: free}) {
			t.Errorf("%s: want %d free, got %+v, %t", what, free, got, applies)
		}
	}
	if _, applies := read(machine); applies {
		t.Error("there is a budget on cgroup v1")
	}
	machine["sys/fs/cgroup/cgroup.controllers"] = &fstest.MapFile{}
	wantFree("with no process in sight", 128-reserve)
	hold(1, 0, 50, "anon_inode:inotify")
	hold(2, 1000, 50, "anon_inode:inotify")
	hold(3, 0, 50, "anon_inode:[eventfd]")
	wantFree("with other users and other descriptors", 78)
	hold(4, 0, 100, "anon_inode:inotify")
	wantFree("over the limit", 0)
}

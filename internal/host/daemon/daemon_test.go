package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/host/home"
)

// TestMain stands in for a stack whose home has another worker, which is how a start fails.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == Command {
		fmt.Println("shakedown: " + homeInUse)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

const homeInUse = "a worker is already using the home"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDifferentBuildsNeverShareAnID(t *testing.T) {
	id := func(head, tail string) string {
		path := filepath.Join(t.TempDir(), "program")
		must(t, os.WriteFile(path, []byte(head+strings.Repeat("\x00", 64<<10)+tail), 0o600))
		id, err := buildIDOf(path)
		must(t, err)
		return id
	}
	stamp := func(letter string) string { return strings.Repeat(strings.Repeat(letter, 20)+"/", 4) }
	if original, copied := id(stamp("a"), "code"), id(stamp("a"), "code"); original != copied || original == id(stamp("b"), "code") {
		t.Error("want the ID to follow Go's build ID")
	}
	if id("", "one") == id("", "two") {
		t.Error("two programs with no Go build ID share an ID")
	}
}

func TestOnlyAnIdleUnusedStackOfAnotherBuildIsStopped(t *testing.T) {
	for name, c := range map[string]struct {
		build                 string
		idle, joined, stopped bool
	}{
		"another build":     {build: "old", idle: true, stopped: true},
		"the first release": {idle: true, stopped: true},
		"this build":        {build: "new", idle: true},
		"busy":              {build: "old"},
		"joined":            {build: "old", idle: true, joined: true},
	} {
		t.Run(name, func(t *testing.T) {
			stack, process := At(home.Home{Dir: t.TempDir()}), exec.Command("sleep", "600")
			must(t, process.Start())
			release, err := filelock.Lock(stack.home.Path("worker.lock"))
			must(t, err)
			withdraw, err := stack.Publish(Server{PID: process.Process.Pid, Build: c.build})
			must(t, err)
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				_ = process.Wait()
				withdraw()
				release()
			}()
			if c.joined {
				leave, err := stack.Join()
				must(t, err)
				defer leave()
			}
			must(t, stack.StopIfStale(t.Context(), "new", func(Server) bool { return c.idle }))
			if _, running := stack.Running(); running == c.stopped {
				t.Errorf("want stopped to be %t", c.stopped)
			}
			_ = process.Process.Kill()
			<-ended
		})
	}
}

func TestNoStackIsStartedUntilTheLastHasEnded(t *testing.T) {
	stack := At(home.Home{Dir: t.TempDir()})
	end, err := stack.Begin()
	must(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = stack.Ensure(brief)
	if _, noLog := os.Stat(stack.Path("stack.log")); !errors.Is(err, context.DeadlineExceeded) || noLog == nil {
		t.Errorf("want a wait for the stack that is not ready, and no other started, got %v", err)
	}
	end()
	if _, err := stack.Ensure(t.Context()); err == nil || !strings.Contains(err.Error(), "worker: "+homeInUse) {
		t.Errorf("want a start, and its reason for failing, got %v", err)
	}
}

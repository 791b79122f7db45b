//go:build real

package torture

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/test/harness"
)

// A lane is an installation whose worker obeys crash points.
type lane struct{ *harness.Installation }

func newLane(t testing.TB) lane {
	l := lane{harness.New(t)}
	harness.Must(t, os.Mkdir(l.point(""), 0o700))
	return l.with("SHAKEDOWN_CRASH_POINTS=" + l.point(""))
}

// with is the same installation, seen by commands that have further variables.
func (l lane) with(env ...string) lane {
	i := *l.Installation
	i.Env = slices.Concat(i.Env, env)
	return lane{&i}
}

// A pool lends warm lanes, and makes one whenever none is free.
type pool struct {
	owner *testing.T
	mu    sync.Mutex
	free  []lane
}

func (p *pool) borrow(t *testing.T) (l lane) {
	p.mu.Lock()
	if len(p.free) > 0 {
		l, p.free = p.free[0], p.free[1:]
	}
	p.mu.Unlock()
	if l.Installation == nil {
		l = newLane(p.owner)
		l.Run(t, "up", "--provider", "native").Exits(0)
	}
	t.Cleanup(func() {
		l.reset(t)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.free = append(p.free, l)
	})
	return l
}

// reset keeps one batch's settings, and what a miss left running, from the next batch.
func (l lane) reset(t testing.TB) {
	_ = l.Command("recover").Run() // it waits for a teardown that follows its run
	left, _ := filepath.Glob(l.Path("unfinished", "*"))
	if len(left) > 0 {
		l.loseTemporal(t)
	}
	for _, run := range left {
		_ = l.Command("recover", "--discard", filepath.Base(run)).Run()
	}
	points, _ := filepath.Glob(l.point("*"))
	for _, file := range slices.Concat(points, left, []string{l.SettingsPath()}) {
		harness.Must(t, os.RemoveAll(file))
	}
}

// stop signals the process that holds the local worker, whose Temporal goes with it.
func (l lane) stop(t testing.TB, signal syscall.Signal) {
	server, running := daemon.At(l.Home).Running()
	if !running {
		return
	}
	temporal := l.temporalPID(t)
	harness.Must(t, syscall.Kill(server.PID, signal))
	harness.Eventually(t, "the worker and Temporal to end", func() error {
		for _, pid := range []int{server.PID, temporal} {
			if threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)); len(threads) > 1 {
				return fmt.Errorf("process %d is running", pid)
			}
		}
		return nil
	})
}

func (l lane) temporalPID(t testing.TB) int {
	pid, found, err := disk.Load[int](daemon.At(l.Home).Path("temporal.pid.json"))
	if !found {
		t.Fatalf("find Temporal's process: %v", err)
	}
	return pid
}

func (l lane) loseTemporal(t testing.TB) {
	l.stop(t, syscall.SIGKILL)
	harness.Must(t, os.RemoveAll(l.Path("temporal")))
}

func (l lane) point(name string) string { return l.Path("crash-points", name) }

// A hold keeps the worker at a crash point until it is released.
type hold struct {
	path string
	pipe *os.File
}

func (l lane) hold(t testing.TB, name string) *hold {
	h := &hold{path: l.point(name)}
	harness.Must(t, syscall.Mkfifo(h.path, 0o600))
	var err error
	h.pipe, err = os.OpenFile(h.path, os.O_RDWR, 0)
	harness.Must(t, err)
	t.Cleanup(h.release)
	return h
}

func (h *hold) reached() bool {
	_, err := os.Stat(h.path + ".reached")
	return err == nil
}

func (h *hold) release() {
	if h != nil {
		_ = h.pipe.Close()
	}
}

// A passage is one process going through one crash point.
type passage struct {
	at    time.Time
	pid   int
	point string
}

func (l lane) trace() (passages []passage) {
	text, _ := os.ReadFile(l.point("trace"))
	for line := range strings.Lines(string(text)) {
		var p passage
		var nanos int64
		if _, err := fmt.Sscan(line, &nanos, &p.pid, &p.point); err == nil {
			p.at = time.Unix(0, nanos)
			passages = append(passages, p)
		}
	}
	return passages
}

func dialTemporal(t testing.TB, address string) (temporal client.Client) {
	harness.Eventually(t, "Temporal", func() (err error) {
		temporal, err = client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
		return err
	})
	t.Cleanup(temporal.Close)
	return temporal
}

// startTemporal runs an empty Temporal that belongs to no installation, and gives the variable that names it.
func startTemporal(t testing.TB) string {
	program, err := programs.Path(t.Context(), "temporal", os.Stderr)
	harness.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	harness.Must(t, listener.Close())
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	server := exec.Command(program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	harness.Must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	dialTemporal(t, listener.Addr().String())
	return "TEMPORAL_ADDRESS=" + listener.Addr().String()
}

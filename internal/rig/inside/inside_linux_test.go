package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

// The test binary is the installed rig too. A container's processes are only those that a test has listed
// in its root, so nothing else on the machine can be signalled.
func TestMain(m *testing.M) {
	if root, installed := strings.CutSuffix(os.Args[0], rig.Installed); installed {
		var order rig.Order
		if json.Unmarshal([]byte(os.Args[3]), &order) != nil || containerAt(root).Hold(rig.Effect(os.Args[2]), order) != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func containerAt(root string) Container {
	return Container{Root: root, PIDs: func() (pids []int, err error) {
		entries, err := os.ReadDir(filepath.Join(root, "pids"))
		for _, entry := range entries {
			pid, _ := strconv.Atoi(entry.Name())
			pids = append(pids, pid)
		}
		return pids, err
	}}
}

type bench struct {
	*testing.T
	Container
	main  *exec.Cmd
	order rig.Order
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, Container: containerAt(t.TempDir())}
	for _, dir := range []string{rig.BinDir, rig.StateDir} {
		must(t, os.MkdirAll(b.path(dir), 0o755))
	}
	must(t, b.Install("pod-1"))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b.Port = free.Addr().(*net.TCPAddr).Port
	must(t, free.Close())

	b.main = b.spawn()
	target, err := b.Identify()
	must(t, err)
	b.order = rig.Order{ID: "../f", Target: target, Token: "token", TokenHash: rig.HashToken("token")}
	t.Cleanup(func() { _ = signal([]process{b.holder()}, syscall.SIGKILL) })
	return b
}

func (b *bench) write(name, text string) {
	must(b.T, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	must(b.T, os.WriteFile(b.path(name), []byte(text), 0o644))
}

func (b *bench) spawn() *exec.Cmd {
	command := exec.Command("sleep", "600")
	must(b.T, command.Start())
	b.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	b.write(fmt.Sprintf("pids/%d", command.Process.Pid), "")
	return command
}

func (b *bench) holder() process {
	r, err := lockRecord(b.path(rig.StateDir), b.order.ID)
	must(b.T, err)
	defer r.unlock()
	return r.Holder
}

func (b *bench) with(verb rig.Verb) rig.Order {
	order := b.order
	order.Verb = verb
	return order
}

func (b *bench) exec(effect rig.Effect, verb rig.Verb, want rig.State) rig.ContainerFault {
	b.Helper()
	report, err := b.Execute(effect, b.with(verb))
	if err != nil || report.State != want {
		b.Fatalf("%s by exec: want state %q, got %+v, %v", verb, want, report, err)
	}
	return report
}

func (b *bench) send(order rig.Order) (rig.ContainerFault, error) {
	conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", b.Port))
	must(b.T, err)
	defer func() { _ = conn.Close() }()
	return order.Send(b.Context(), conn)
}

func (b *bench) tell(verb rig.Verb, want rig.State) rig.ContainerFault {
	b.Helper()
	report, err := b.send(b.with(verb))
	if err != nil || report.State != want {
		b.Fatalf("%s to the holder: want state %q, got %+v, %v", verb, want, report, err)
	}
	return report
}

func (b *bench) wantStopped(command *exec.Cmd, want bool) {
	b.Helper()
	if _, state := readProcess(command.Process.Pid); state == "" || (state == "T") != want {
		b.Fatalf("want stopped to be %t, got state %q", want, state)
	}
}

func (b *bench) wantWrongTarget(_ rig.ContainerFault, err error) {
	b.Helper()
	if problem, ok := errors.AsType[*rig.Problem](err); !ok || problem.Kind != rig.WrongTarget {
		b.Fatalf("want wrong_target, got %v", err)
	}
}

func TestKillHasOneVictim(t *testing.T) {
	b := newBench(t)
	b.exec(rig.Kill, rig.Inject, rig.Applied)
	if _ = b.main.Wait(); b.main.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the process ended with %s", b.main.ProcessState)
	}
	restarted := b.spawn()
	if !b.exec(rig.Kill, rig.Inject, rig.Applied).Exited {
		t.Fatal("the restart went unnoticed")
	}
	b.exec(rig.Kill, rig.Restore, rig.Restored)
	b.wantStopped(restarted, false)
}

func TestOrdersForAnotherTargetDoNothing(t *testing.T) {
	b := newBench(t)
	for _, effect := range []rig.Effect{rig.Kill, rig.Pause, rig.Ballast} {
		otherPod, otherProcess := b.with(rig.Inject), b.with(rig.Inject)
		otherPod.Target.PodUID = "pod-2"
		otherProcess.Target.Started--
		b.wantWrongTarget(b.Execute(effect, otherPod))
		b.wantWrongTarget(b.Execute(effect, otherProcess))
	}
	b.exec(rig.Pause, rig.Inject, rig.Unknown)
	stranger := b.with(rig.Inject)
	stranger.Token = stranger.TokenHash
	b.wantWrongTarget(b.send(stranger))
	b.wantStopped(b.main, false)
}

func TestATombstoneStopsALateInject(t *testing.T) {
	b := newBench(t)
	b.exec(rig.Kill, rig.Restore, rig.Restored)
	for _, effect := range []rig.Effect{rig.Kill, rig.Pause, rig.Ballast} {
		b.exec(effect, rig.Inject, rig.Restored)
	}
	if b.wantStopped(b.main, false); b.holder().alive() {
		t.Fatal("a holder was started")
	}
}

func TestPauseWakesOnlyWhatItStopped(t *testing.T) {
	b := newBench(t)
	child, asleep := b.spawn(), b.spawn()
	must(t, asleep.Process.Signal(syscall.SIGSTOP))
	p, _ := readProcess(asleep.Process.Pid)
	must(t, await("the stop", p.stopped))

	for range 2 {
		b.exec(rig.Pause, rig.Inject, rig.Unknown)
	}
	for range 2 {
		if report := b.tell(rig.Inject, rig.Applied); report.Stopped != 2 || report.Processes != 2 {
			t.Fatalf("got %+v", report)
		}
	}
	b.wantStopped(b.main, true)
	b.wantStopped(child, true)
	b.tell(rig.Restore, rig.Restored)
	must(t, await("the holder to exit", func() bool { return !b.holder().alive() }))
	b.exec(rig.Pause, rig.Restore, rig.Restored)
	b.wantStopped(b.main, false)
	b.wantStopped(child, false)
	b.wantStopped(asleep, true)
}

func TestAPauseThatSomeoneElseEndsHasLapsed(t *testing.T) {
	b := newBench(t)
	child := b.spawn()
	b.exec(rig.Pause, rig.Inject, rig.Unknown)
	b.tell(rig.Inject, rig.Applied)
	must(t, child.Process.Kill())
	b.tell(rig.Renew, rig.Applied)
	must(t, b.main.Process.Signal(syscall.SIGCONT))
	b.tell(rig.Renew, rig.Lapsed)
}

func TestAPauseLastsWhileItIsRenewedAndNoLonger(t *testing.T) {
	b := newBench(t)
	b.order.Lease = 3 * time.Second
	b.exec(rig.Pause, rig.Inject, rig.Unknown)
	b.tell(rig.Inject, rig.Applied)
	for began := time.Now(); time.Since(began) < b.order.Lease+time.Second; time.Sleep(50 * time.Millisecond) {
		b.tell(rig.Renew, rig.Applied)
	}
	b.wantStopped(b.main, true)
	p, _ := readProcess(b.main.Process.Pid)
	must(t, await("the lapse", func() bool { return !p.stopped() }))
	for _, verb := range []rig.Verb{rig.Renew, rig.Inject, rig.Restore} {
		b.tell(verb, rig.Lapsed)
	}
	b.exec(rig.Pause, rig.Inject, rig.Lapsed)
	b.wantStopped(b.main, false)
}

func TestExecRestoresWithoutTheHolder(t *testing.T) {
	for name, want := range map[string]rig.State{"unreachable": rig.Restored, "dead": rig.Lapsed} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.exec(rig.Pause, rig.Inject, rig.Unknown)
			b.tell(rig.Inject, rig.Applied)
			if name == "dead" {
				must(t, signal([]process{b.holder()}, syscall.SIGKILL))
				must(t, await("the holder to die", func() bool { return !b.holder().alive() }))
			}
			b.exec(rig.Pause, rig.Restore, want)
			if b.wantStopped(b.main, false); b.holder().alive() {
				t.Fatal("the holder outlived its fault")
			}
		})
	}
}

func (b *bench) cgroupV2(dir, limit string) {
	b.write("proc/self/cgroup", "0::/"+dir+"\n")
	for name, text := range map[string]string{
		"memory.max": limit + "\n", "memory.current": "3000\n", "memory.stat": "active_file 7\ninactive_file 1000\n",
		"memory.events": "oom 5\noom_kill 2\noom_group_kill 1\n",
	} {
		b.write(filepath.Join("sys/fs/cgroup", dir, name), text)
	}
}

// These files never move, as a cgroup's would not if the ballast were swapped out.
func TestABallastIsBoundByTheLimitThatWasPlanned(t *testing.T) {
	b := newBench(t)
	b.order.Limit, b.order.Headroom = 8<<20, []int64{0}
	b.exec(rig.Ballast, rig.Inject, rig.Unknown)
	for _, limit := range []string{"max", "1073741824"} {
		b.cgroupV2("", limit)
		b.wantWrongTarget(b.send(b.with(rig.Inject)))
	}
	b.cgroupV2("", "8388608")
	if _, err := b.send(b.with(rig.Inject)); err == nil || !strings.Contains(err.Error(), "swap") {
		t.Fatalf("want the ballast to give up, got %v", err)
	}
	if report := b.tell(rig.Read, rig.Applied); report.Ballast < 8<<20 || report.Ballast > 8<<20+maxGrowth || len(report.Steps) != 0 {
		t.Fatalf("got %+v", report)
	}
	if report := b.tell(rig.Restore, rig.Restored); report.Ballast != 0 {
		t.Fatalf("%d bytes are left", report.Ballast)
	}
}

func TestCgroupFigures(t *testing.T) {
	b := newBench(t)
	expect := func(want rig.Cgroup) {
		t.Helper()
		if got, err := b.Cgroup(); err != nil || got != want {
			t.Fatalf("want %+v, got %+v, %v", want, got, err)
		}
	}
	if _, err := b.Cgroup(); err == nil {
		t.Fatal("there were figures with no cgroup")
	}
	b.cgroupV2("", "max")
	expect(rig.Cgroup{Version: 2, Usage: 3000, WorkingSet: 2000, OOMKills: 2})
	b.cgroupV2("kubepods/privileged", "8192")
	expect(rig.Cgroup{Version: 2, Limit: 8192, Usage: 3000, WorkingSet: 2000, OOMKills: 2})

	const v1 = "sys/fs/cgroup/memory/memory."
	b.write(v1+"limit_in_bytes", "9223372036854771712\n")
	b.write(v1+"usage_in_bytes", "500\n")
	b.write(v1+"stat", "inactive_file 1\ntotal_inactive_file 100\n")
	b.write(v1+"oom_control", "oom_kill_disable 0\nunder_oom 0\n")
	if _, err := b.Cgroup(); err == nil {
		t.Fatal("a missing counter was read as zero")
	}
	b.write(v1+"oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n")
	expect(rig.Cgroup{Version: 1, Usage: 500, WorkingSet: 400, OOMKills: 3})
}

//go:build storm && linux

package storm

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/test/harness"
)

// A blow is one signal to one of the harness's own programs.
type blow struct {
	// at is counted from the start of the command.
	at     time.Duration
	target string
	signal syscall.Signal
	// lasts is how long a stall does.
	lasts time.Duration
}

// span is about as long as an undisturbed run takes on two cores, so that a blow can come in any stage.
const span = 28 * time.Second

var (
	ownPrograms     = []string{"worker", "Temporal", "rig"}
	clusterPrograms = []string{"etcd", "kube-apiserver", "kubelet", "containerd", "kube-scheduler", "kube-controller-manager", "kube-proxy", "coredns"}
)

func drawBlow(random *rand.Rand) blow {
	targets, signals := ownPrograms, []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP, syscall.SIGSTOP}
	// A native cluster ends with any of its programs, after which a run has little left to get wrong. So most of these are stalls.
	if random.IntN(2) == 0 {
		targets, signals = clusterPrograms, []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGSTOP}
	}
	return blow{
		at: between(random, 0, span), lasts: between(random, 200*time.Millisecond, 12*time.Second),
		target: targets[random.IntN(len(targets))], signal: signals[random.IntN(len(signals))],
	}
}

func (b blow) String() string {
	verb := map[syscall.Signal]string{syscall.SIGKILL: "killed", syscall.SIGTERM: "restarted", syscall.SIGSTOP: fmt.Sprintf("stalled for %.1f s", b.lasts.Seconds())}
	return fmt.Sprintf("%s %s at %.1f s", b.target, verb[b.signal], b.at.Seconds())
}

// strike returns when a stall is over. It misses a program that an earlier blow has ended.
func (b blow) strike(i *harness.Installation) (hit bool) {
	pid := b.find(i)
	if pid <= 0 || syscall.Kill(pid, b.signal) != nil {
		return false
	}
	if b.signal == syscall.SIGSTOP {
		time.Sleep(b.lasts)
		_ = syscall.Kill(pid, syscall.SIGCONT) // another blow may have killed it
	}
	return true
}

func (b blow) find(i *harness.Installation) (pid int) {
	stack := daemon.At(i.Home)
	server, running := stack.Running()
	switch {
	case b.target == "rig":
		return i.Rig()
	case b.target != "worker" && b.target != "Temporal":
		return i.Daemon(b.target)
	case !running:
		return 0
	case b.target == "worker":
		return server.PID
	}
	pid, _, _ = disk.Load[int](stack.Path("temporal.pid.json"))
	return pid
}

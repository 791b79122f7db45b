//go:build linux

package container

import (
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

const (
	// stepInterval is the time between two steps of a ballast, in which the application can react to the first.
	stepInterval = time.Second
	// watchInterval is far less than the kubelet takes to restart a container.
	watchInterval = 20 * time.Millisecond
)

// A Fault is one ID's fault in one container. It is kept after it ends, so that a late inject does nothing.
// Its zero value is a fault that has had no order.
type Fault struct {
	mu    sync.Mutex
	state rig.State
	// first is the order that applied it, to the container in pod.
	first     rig.Order
	pod       *Pod
	container cgroup
	until     time.Time
	// exited stays true once the container has been seen without processes.
	exited bool

	ballast     ballast
	steps       []rig.Cgroup
	killsBefore int

	usualMillicores, throttledBefore int64
}

// Execute carries out an order, and measures the result. The pod is nil if the order's is not, or no longer, one
// that the rig may act on.
func (f *Fault) Execute(pod *Pod, order rig.Order) (report rig.ContainerFault, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pod != nil && (order.Pod != f.first.Pod || order.Container != f.first.Container) {
		return report, rig.Problemf(rig.WrongTarget, "the fault is in another container")
	}
	switch order.Verb {
	case rig.Inject:
		err = f.inject(pod, order)
	case rig.Renew:
		f.renew()
	case rig.Restore:
		err = f.end(rig.Restored)
	case rig.Read:
	default:
		err = rig.Problemf(rig.Invalid, "a fault has no verb %q", order.Verb)
	}
	return f.measure(), err
}

// inject leaves a fault that failed halfway as applied, for the restoration or the lease to undo.
func (f *Fault) inject(pod *Pod, order rig.Order) (err error) {
	if f.state != rig.Unknown {
		return nil
	}
	if f.container, err = pod.target(order); err != nil {
		return err
	}
	f.state, f.first, f.pod, f.killsBefore = rig.Applied, order, pod, pod.OOMKills().Total
	if order.Effect == rig.Kill {
		return f.container.kill()
	}
	defer func() {
		f.renew()
		go f.watch()
	}()
	switch order.Effect {
	case rig.Pause:
		return f.container.pause()
	case rig.Throttle:
		f.usualMillicores, f.throttledBefore = f.container.millicores(), f.container.throttledPeriods()
		return f.container.throttle(order.Millicores)
	}
	return f.applyBallast()
}

// target finds the container that an order means, and checks that it is as the order expects.
func (p *Pod) target(order rig.Order) (cgroup, error) {
	if !slices.Contains([]rig.Effect{rig.Kill, rig.Pause, rig.Ballast, rig.Throttle}, order.Effect) {
		return cgroup{}, rig.Problemf(rig.Invalid, "a fault has no effect %q", order.Effect)
	} else if p == nil {
		return cgroup{}, rig.Problemf(rig.WrongTarget, "the pod is not one of this namespace's")
	}
	c, found := p.container(order.Container)
	if !found || len(c.processes()) == 0 {
		return cgroup{}, rig.Problemf(rig.WrongTarget, "the container is not running in that pod")
	} else if order.Effect == rig.Throttle {
		return c, c.canThrottle(order.Millicores)
	} else if order.Effect != rig.Ballast {
		return c, nil
	}
	figures, err := c.figures()
	// The kernel rounds a limit down to whole pages.
	if gap := order.Limit - figures.Limit; err == nil && (figures.Limit == 0 || gap < 0 || gap >= int64(os.Getpagesize())) {
		err = rig.Problemf(rig.WrongTarget, "the cgroup's limit is %d bytes, not %d", figures.Limit, order.Limit)
	}
	return c, err
}

// applyBallast reduces the headroom step by step. The ballast never shrinks to make room for the application.
func (f *Fault) applyBallast() (err error) {
	if f.ballast, err = newBallast(); err != nil {
		return err
	}
	for i, headroom := range f.first.Headroom {
		for due := time.Now().Add(stepInterval); i > 0 && time.Now().Before(due) && !f.hasExited(); {
			time.Sleep(watchInterval)
		}
		figures, err := f.ballast.growTo(f.container, max(headroom, rig.Margin))
		if f.hasExited() {
			return nil // a weak application may not live to see the last step
		} else if err != nil {
			return err
		}
		f.steps = append(f.steps, figures)
	}
	return nil
}

func (f *Fault) hasExited() bool {
	f.exited = f.exited || f.pod != nil && len(f.container.processes()) == 0
	return f.exited
}

func (f *Fault) renew() { f.until = time.Now().Add(rig.LeaseOf(f.first.Lease)) }

// watch keeps the lease, and clears up after a container that exits: its ballast would count against the pod's
// limit, and so against the container that replaces it.
func (f *Fault) watch() {
	look := func() (done bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		switch {
		case f.state.Ended():
			return true
		case f.hasExited():
			return f.undo() == nil
		case time.Now().After(f.until):
			return f.end(rig.Lapsed) == nil
		}
		f.container.releaseKilled()
		return false
	}
	for !look() {
		time.Sleep(watchInterval)
	}
}

func (f *Fault) undo() error {
	switch f.first.Effect {
	case rig.Pause:
		return thaw(f.container.pausedDir())
	case rig.Throttle:
		return f.container.unthrottle(f.container.cpuDir())
	}
	return f.ballast.drop()
}

func (f *Fault) end(state rig.State) error {
	if f.state.Ended() {
		return nil
	}
	// Only someone on the node could have thawed it.
	if f.first.Effect == rig.Pause && !f.container.frozen() && !f.hasExited() {
		state = rig.Lapsed
	}
	if err := f.undo(); err != nil {
		return errors.Join(rig.Problemf(rig.Broken, "the fault could not be undone"), err)
	}
	f.state = state
	return nil
}

func (f *Fault) measure() rig.ContainerFault {
	report := rig.ContainerFault{State: f.state, Exited: f.hasExited(), Steps: f.steps, Ballast: f.ballast.size()}
	if f.pod == nil {
		return report
	}
	report.OOMKills = f.pod.OOMKills().Total - f.killsBefore
	if f.first.Effect == rig.Throttle {
		report.Millicores, report.UsualMillicores = f.container.millicores(), f.usualMillicores
		report.Throttled = max(0, f.container.throttledPeriods()-f.throttledBefore)
	}
	report.Cgroup, _ = f.container.figures() // a container that has exited has none
	if report.Processes = len(members(f.container.pausedDir())); report.Processes == 0 {
		report.Processes = len(f.container.processes())
	} else if f.container.frozen() {
		report.Stopped = report.Processes
	}
	return report
}

// Package inside is what the rig does within an application's container, where there may be no shell.
//
// Each fault has a record in the rig's volume, and every order takes that record's lock. A fault that
// lasts also has a holder: a process that stays in the container, keeps the lease and takes orders.
package inside

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shakedown/shakedown/internal/rig"
)

const podUIDFile = rig.BinDir + "/pod-uid"

// A Container is the one that this process runs in.
type Container struct {
	// Root is the directory that contains the rig's volumes and the cgroup file system.
	Root string
	// Port is where the holder listens.
	Port int
	// PIDs lists the container's processes.
	PIDs func() ([]int, error)
}

// Here returns the container that this process really runs in. Tests construct their own.
func Here() Container { return Container{Root: "/", Port: rig.HolderPort, PIDs: cgroupPIDs} }

func (c Container) path(name string) string { return filepath.Join(c.Root, name) }

// Install copies this program into the rig's volume, with the UID of the pod that the volume belongs to.
func (c Container) Install(podUID string) error {
	if podUID == "" {
		return fmt.Errorf("set %s to the pod's UID", rig.PodUIDEnv)
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer func() { _ = self.Close() }()
	installed, err := os.OpenFile(c.path(rig.Installed), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(installed, self)
	return errors.Join(err, installed.Close(), os.WriteFile(c.path(podUIDFile), []byte(podUID), 0o644))
}

// Identify returns what an order must expect of this container.
func (c Container) Identify() (rig.Target, error) {
	uid, err := os.ReadFile(c.path(podUIDFile))
	if err != nil {
		return rig.Target{}, rig.Problemf(rig.WrongTarget, "the rig is not installed in this container")
	}
	processes, err := c.application()
	if err != nil || len(processes) == 0 {
		return rig.Target{PodUID: string(uid)}, err
	}
	return rig.Target{PodUID: string(uid), PID: processes[0].PID, Started: processes[0].Started}, nil
}

// Execute carries out an order that came by exec. For a lasting fault, inject only starts the holder, because
// the exec's own memory must be freed before a ballast is measured.
func (c Container) Execute(effect rig.Effect, order rig.Order) (rig.ContainerFault, error) {
	return c.withRecord(order, func(r *record, exited bool) error {
		switch order.Verb {
		case rig.Inject:
			switch {
			case r.State.Ended() || exited:
				return nil
			case effect == rig.Kill:
				return c.kill(r)
			case r.State == rig.Unknown && !r.Holder.alive():
				return c.startHolder(r, effect, order)
			}
		case rig.Restore:
			return evict(r, r.orphaned(exited))
		case rig.Read, rig.Renew:
		default:
			return rig.Problemf(rig.Invalid, "a fault has no verb %q", order.Verb)
		}
		if r.orphaned(exited) {
			return evict(r, true)
		}
		return nil
	})
}

// withRecord checks the order's target, calls act under the record's lock, and measures the result.
func (c Container) withRecord(order rig.Order, act func(r *record, exited bool) error) (report rig.ContainerFault, err error) {
	if order.ID == "" {
		return report, rig.Problemf(rig.Invalid, "an order needs the fault's ID")
	}
	here, err := c.Identify()
	if err != nil {
		return report, err
	}
	if here.PodUID != order.Target.PodUID {
		return report, rig.Problemf(rig.WrongTarget, "this is another pod")
	}
	r, err := lockRecord(c.path(rig.StateDir), order.ID)
	if err != nil {
		return report, err
	}
	defer r.unlock()

	exited := here != order.Target
	if exited && order.Verb == rig.Inject && r.State == rig.Unknown {
		return report, rig.Problemf(rig.WrongTarget, "the container has restarted")
	}
	if err := act(r, exited); err != nil {
		return report, err
	}
	report = rig.ContainerFault{State: r.State, Exited: exited || r.Killed, Steps: r.Steps}
	report.Processes, report.Stopped = countStopped(r.Paused)
	report.Cgroup, _ = c.Cgroup() // only a ballast needs figures, and it has read them before
	return report, nil
}

func (c Container) kill(r *record) error {
	processes, err := c.application()
	if err != nil {
		return err
	}
	if err := r.save(rig.Applied); err != nil {
		return err
	}
	// The oldest process is killed first, or it might see a child die and exit cleanly.
	if err := signal(processes, syscall.SIGKILL); err != nil {
		return err
	}
	r.Killed = true
	return r.save(rig.Applied)
}

// evict kills the holder and ends its fault. The kernel frees a ballast when the holder's descriptors close.
func evict(r *record, lapsed bool) error {
	if err := signal([]process{r.Holder}, syscall.SIGKILL); err != nil {
		return err
	}
	if err := await("the holder to exit", func() bool { return !r.Holder.alive() }); err != nil {
		return err
	}
	if lapsed {
		return r.end(rig.Lapsed)
	}
	return r.end(rig.Restored)
}

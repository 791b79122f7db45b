package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

// HoldCommand is the subcommand that runs Hold. Its arguments are the effect and the order.
const HoldCommand = "hold"

// startHolder opens the holder's port for it, so that orders can be sent as soon as this returns.
func (c Container) startHolder(r *record, effect rig.Effect, order rig.Order) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: c.Port})
	if err != nil {
		return fmt.Errorf("open the holder's port: %w", err)
	}
	defer func() { _ = listener.Close() }()
	socket, err := listener.File()
	if err != nil {
		return fmt.Errorf("hand over the holder's port: %w", err)
	}
	defer func() { _ = socket.Close() }()

	holder := exec.Command(c.path(rig.Installed), append([]string{HoldCommand}, order.Command(effect)[1:]...)...)
	holder.Env = []string{"GOMAXPROCS=1", "GODEBUG=disablethp=1"} // one huge page would be half of the margin
	holder.ExtraFiles = []*os.File{socket}
	holder.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := holder.Start(); err != nil {
		return fmt.Errorf("start the holder: %w", err)
	}
	r.Holder, _ = readProcess(holder.Process.Pid)
	return r.save(r.State)
}

type holder struct {
	container Container
	effect    rig.Effect
	first     rig.Order
	listener  net.Listener

	mu      sync.Mutex
	until   time.Time
	ballast ballast
}

// Hold serves orders for one fault until it is restored. If the lease expires, it keeps running to report that.
func (c Container) Hold(effect rig.Effect, first rig.Order) error {
	listener, err := net.FileListener(os.NewFile(3, "holder"))
	if err != nil {
		return fmt.Errorf("take over the holder's port: %w", err)
	}
	h := &holder{container: c, effect: effect, first: first, listener: listener}
	h.renew()
	time.AfterFunc(rig.LeaseOf(first.Lease), h.expire)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return fmt.Errorf("wait for an order: %w", err)
		}
		go h.answer(conn)
	}
}

func (h *holder) answer(conn net.Conn) {
	defer shrink()
	defer func() { _ = conn.Close() }()
	_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second)) // TCP supports deadlines
	var order rig.Order
	if json.NewDecoder(io.LimitReader(conn, 16<<10)).Decode(&order) != nil {
		return
	}
	report, err := h.execute(order)
	_ = rig.WriteReply(conn, report, err) // a caller that has gone will ask again
	if err == nil && order.Verb == rig.Restore {
		_ = h.listener.Close()
	}
}

func (h *holder) execute(order rig.Order) (rig.ContainerFault, error) {
	if !rig.TokenMatches(order.Token, h.first.TokenHash) || order.ID != h.first.ID || order.Target != h.first.Target {
		return rig.ContainerFault{}, rig.Problemf(rig.WrongTarget, "the holder belongs to another fault")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	report, err := h.container.withRecord(order, func(r *record, _ bool) error {
		switch order.Verb {
		case rig.Inject:
			return h.inject(r)
		case rig.Renew:
			h.renew()
			if r.State == rig.Applied && resumedByOthers(r.Paused) {
				return h.end(r, rig.Lapsed)
			}
		case rig.Restore:
			return h.end(r, rig.Restored)
		case rig.Read:
		default:
			return rig.Problemf(rig.Invalid, "a fault has no verb %q", order.Verb)
		}
		return nil
	})
	if err == nil {
		report.Ballast, err = h.ballast.size()
	}
	return report, err
}

// inject leaves a fault that failed halfway as applied, for the restoration or the lease to undo.
func (h *holder) inject(r *record) error {
	if r.State != rig.Unknown {
		return nil
	}
	defer h.renew()
	if h.effect == rig.Pause {
		return h.container.pause(r)
	}
	return h.applyBallast(r)
}

func (h *holder) renew() { h.until = time.Now().Add(rig.LeaseOf(h.first.Lease)) }

func (h *holder) expire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if left := time.Until(h.until); left > 0 {
		time.AfterFunc(left, h.expire)
		return
	}
	order := h.first
	order.Verb = rig.Restore
	if _, err := h.container.withRecord(order, func(r *record, _ bool) error { return h.end(r, rig.Lapsed) }); err != nil {
		_ = h.listener.Close() // exiting frees the ballast, and the next order finds the fault orphaned
	}
}

func (h *holder) end(r *record, state rig.State) error {
	return errors.Join(h.ballast.drop(), r.end(state))
}

// shrink keeps the holder from growing into the margin, and keeps it smaller than the application: the
// kernel kills the largest process, and the application must be the one at risk.
func shrink() {
	debug.FreeOSMemory()
	unmapProgram()
}

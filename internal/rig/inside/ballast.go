package inside

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

const (
	// stepInterval is the time between two steps, in which the application can react to the first.
	stepInterval = time.Second
	// maxGrowth bounds one allocation, so that each is based on recent memory figures.
	maxGrowth = 4 << 20
)

// A ballast is a memory file that no process maps. It is charged to the cgroup but counts towards no
// process's size, so the kernel does not pick its holder to kill.
type ballast struct{ file *os.File }

// applyBallast reduces the headroom step by step. The ballast never shrinks to make room for the application.
func (h *holder) applyBallast(r *record) error {
	figures, err := h.container.Cgroup()
	if err != nil {
		return err
	}
	// The kernel rounds a limit down to whole pages.
	if gap := h.first.Limit - figures.Limit; figures.Limit == 0 || gap < 0 || gap >= int64(os.Getpagesize()) {
		return rig.Problemf(rig.WrongTarget, "the cgroup's limit is %d bytes, not %d", figures.Limit, h.first.Limit)
	}
	if h.ballast.file, err = memoryFile(); err != nil {
		return fmt.Errorf("make the ballast: %w", err)
	}
	if err := r.save(rig.Applied); err != nil {
		return err
	}
	for i, headroom := range h.first.Headroom {
		if i > 0 {
			time.Sleep(stepInterval)
		}
		shrink()
		if figures, err = h.growTo(max(headroom, rig.Margin)); err != nil {
			return err
		}
		r.Steps = append(r.Steps, figures)
		if err := r.save(rig.Applied); err != nil {
			return err
		}
	}
	return nil
}

func (h *holder) growTo(headroom int64) (rig.Cgroup, error) {
	for {
		figures, err := h.container.Cgroup()
		excess := figures.Headroom() - headroom
		if err != nil || excess <= 0 {
			return figures, err
		}
		size, err := h.ballast.size()
		if err != nil {
			return figures, err
		}
		if size >= figures.Limit {
			return figures, rig.Problemf(rig.Invalid, "a ballast as large as the limit leaves %d bytes of headroom; turn swap off", figures.Headroom())
		}
		if err := allocate(h.ballast.file, size, min(excess, maxGrowth)); err != nil {
			return figures, fmt.Errorf("grow the ballast: %w", err)
		}
	}
}

func (b ballast) drop() error {
	if b.file == nil {
		return nil
	}
	return b.file.Truncate(0)
}

// size is what the kernel has really allocated.
func (b ballast) size() (int64, error) {
	if b.file == nil {
		return 0, nil
	}
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(b.file.Fd()), &stat); err != nil {
		return 0, fmt.Errorf("measure the ballast: %w", err)
	}
	return stat.Blocks * 512, nil
}

//go:build linux

package container

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/rig"
)

// maxGrowth bounds one allocation, so that each is based on recent memory figures.
const maxGrowth = 4 << 20

// A ballast is a memory file that no process maps. It is charged to the container but counts towards no process's
// size, so the kernel picks the application to kill. Only the rig has it open, so it goes when the rig does.
type ballast struct{ file *os.File }

func newBallast() (ballast, error) {
	fd, err := unix.MemfdCreate("shakedown-ballast", unix.MFD_CLOEXEC)
	if err != nil {
		return ballast{}, fmt.Errorf("make the ballast: %w", err)
	}
	return ballast{os.NewFile(uintptr(fd), "ballast")}, nil
}

// growTo leaves the container no more than some headroom. The kernel charges a page to whoever allocates it, so
// a filler joins the container's cgroup for that long.
func (b ballast) growTo(c cgroup, headroom int64) (figures rig.Cgroup, err error) {
	filler := exec.Command(c.Filler[0], c.Filler[1:]...)
	filler.ExtraFiles, filler.Env = []*os.File{b.file}, []string{"GOMAXPROCS=1", "GODEBUG=disablethp=1"}
	orders, inErr := filler.StdinPipe()
	answers, outErr := filler.StdoutPipe()
	if err := cmp.Or(inErr, outErr, filler.Start()); err != nil {
		return figures, fmt.Errorf("start the ballast's filler: %w", err)
	}
	defer func() { _, _ = orders.Close(), filler.Wait() }()
	grow := func(to int64) error {
		_, err := fmt.Fprintln(orders, to)
		if err == nil {
			_, err = io.ReadFull(answers, make([]byte, 1))
		}
		return err
	}
	// The filler has started up by its first answer, so its own memory is not charged to the container.
	if err = grow(0); err == nil {
		err = move(filler.Process.Pid, c.memoryDir())
	}
	for err == nil {
		if figures, err = c.figures(); err != nil || figures.Headroom() <= headroom {
			return figures, err
		}
		if b.size() >= figures.Limit {
			return figures, rig.Problemf(rig.Invalid, "a ballast as large as the limit leaves %d bytes of headroom; turn swap off", figures.Headroom())
		}
		err = grow(b.size() + min(figures.Headroom()-headroom, maxGrowth))
	}
	return figures, fmt.Errorf("grow the ballast: %w", err)
}

// drop frees the memory, whoever else has the file open.
func (b ballast) drop() error {
	if b.file == nil {
		return nil
	}
	return b.file.Truncate(0)
}

// size is what the kernel has really allocated.
func (b ballast) size() int64 {
	var stat unix.Stat_t
	if b.file == nil || unix.Fstat(int(b.file.Fd()), &stat) != nil {
		return 0
	}
	return stat.Blocks * 512
}

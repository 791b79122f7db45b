//go:build torture

package crashpoint

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// At acts on the file EXPERIMENT.POINT in $SHAKEDOWN_CRASH_POINTS, or POINT outside an experiment.
// A plain file kills the process, once. A named pipe holds every caller, retries included, while the test has it open.
// Every point that is passed gets a line in the file named trace.
func At(experiment, point string) {
	dir := os.Getenv("SHAKEDOWN_CRASH_POINTS")
	if dir == "" {
		return
	}
	name := strings.TrimPrefix(experiment+"."+point, ".")
	if trace, err := os.OpenFile(filepath.Join(dir, "trace"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(trace, time.Now().UnixNano(), os.Getpid(), name)
		_ = trace.Close()
	}
	reached := filepath.Join(dir, name+".reached")
	first := os.Rename(filepath.Join(dir, name), reached) == nil
	if info, err := os.Stat(reached); first && err == nil && info.Mode().IsRegular() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	if pipe, err := os.OpenFile(reached, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = io.Copy(io.Discard, pipe)
		_ = pipe.Close()
	}
}

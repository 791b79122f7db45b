package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/shakedown/shakedown/internal/host/programs"
)

const supervisorPath = "/sandbox/supervisor"

// findBubblewrap returns a bwrap that has just run a command here. Being installed is not enough:
// containers and AppArmor often forbid the namespaces.
func findBubblewrap(ctx context.Context, progress io.Writer) (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("bubblewrap needs Linux, and this is %s", runtime.GOOS)
	}
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		if bwrap, err = programs.Path(ctx, "bwrap", progress); err != nil {
			return "", fmt.Errorf("install bubblewrap: %w", err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program: %w", err)
	}
	var output bytes.Buffer
	argv := bubblewrapArgs(bwrap, self, view(systemPaths, nil, nil))
	code, err := launch(ctx, argv, job{Args: []string{"/bin/sh", "-c", ":"}, Dir: "/", Confined: true}, newGateway(nil), &output)
	if err == nil && code != 0 {
		err = fmt.Errorf("a test command exited with %d", code)
	}
	if err != nil {
		return "", fmt.Errorf("%s does not work here; allow it to create namespaces: %w: %s", bwrap, err, bytes.TrimSpace(output.Bytes()))
	}
	return bwrap, nil
}

func bubblewrapArgs(bwrap, self string, mounts []mount) []string {
	args := []string{bwrap, "--unshare-pid", "--as-pid-1", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"}
	if os.Geteuid() == 0 {
		// The supervisor needs these to switch to the user nobody, and then drops them.
		args = append(args, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
	}
	args = append(args, "--dir", filepath.Dir(supervisorPath))
	for _, m := range mounts {
		switch {
		case m.source == "":
			args = append(args, "--tmpfs", m.target)
		case m.writable:
			args = append(args, "--bind", m.source, m.target)
		default:
			// Without --dir, bubblewrap would create parent directories that only their owner can enter.
			args = append(args, "--dir", filepath.Dir(m.target), "--ro-bind", m.source, m.target)
		}
	}
	return slices.Concat(args, []string{
		"--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm",
		"--ro-bind", self, supervisorPath, "--remount-ro", "/", "--chdir", "/", "--", supervisorPath,
	})
}

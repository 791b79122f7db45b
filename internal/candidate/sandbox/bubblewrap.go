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
	"strings"

	"github.com/shakedown/shakedown/internal/host/programs"
)

const supervisorPath = "/sandbox/supervisor"

// systemPaths is an allow-list rather than all of / read-only, since a read-only mount does not stop
// a connection to a socket, such as Docker's.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store",
	"/var/lib/apt", "/var/lib/dpkg", "/var/lib/ca-certificates", "/sys/devices/system/cpu", "/sys/fs/cgroup",
}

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

// confine returns the command line that starts the supervisor in a sandbox with the given directories mounted.
func (s *Sandbox) confine(self string, p directories, readOnly bool) ([]string, error) {
	if os.Geteuid() == 0 {
		if err := p.chownToNobody(); err != nil {
			return nil, err
		}
	}
	shown := slices.Concat(systemPaths, s.host.toolchains())
	for _, name := range certificateVariables {
		shown = append(shown, filepath.SplitList(os.Getenv(name))...)
	}
	private := slices.Concat(s.host.homes, []string{filepath.Join(s.host.cache, "sandbox")})
	in, checkout := sandboxDirectories, "--bind"
	if readOnly {
		checkout = "--ro-bind"
	}
	mounts := slices.Concat(
		// This comes first, since a toolchain may lie under /tmp.
		[]string{"--bind", p.tmp, in.tmp},
		view(append(withoutParents(shown, append(private, "/tmp", "/run", "/var")), s.config.ReadOnly...), private, s.config.Hidden),
		[]string{checkout, p.checkout, in.checkout, "--bind", p.home, in.home, "--bind", p.cache, in.cache, "--ro-bind", p.files, in.files},
	)
	// A hook or a setting planted in .git would run with the harness's next git command.
	git := filepath.Join(p.checkout, ".git")
	if info, err := os.Lstat(git); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
		mounts = append(mounts, "--ro-bind", git, filepath.Join(in.checkout, ".git"))
	}
	if p.outbox != "" {
		mounts = append(mounts, "--bind", p.outbox, in.outbox)
	}
	if p.modules != "" {
		mounts = append(mounts, "--ro-bind", p.modules, in.modules)
	}
	return bubblewrapArgs(s.bwrap, self, mounts), nil
}

func bubblewrapArgs(bwrap, self string, mounts []string) []string {
	args := []string{bwrap, "--unshare-pid", "--as-pid-1", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"}
	if os.Geteuid() == 0 {
		// The supervisor needs these to switch to the user nobody, and then drops them.
		args = append(args, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
	}
	return slices.Concat(args, []string{"--dir", filepath.Dir(supervisorPath)}, mounts, []string{
		"--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm",
		"--ro-bind", self, supervisorPath, "--remount-ro", "/", "--chdir", "/", "--", supervisorPath,
	})
}

// view returns the arguments that mount paths read-only. A private directory is masked wherever a mounted path
// contains it, but paths inside it may still be mounted. Nothing inside a hidden directory is mounted.
func view(shown, private, hidden []string) []string {
	private, hidden = resolveAll(private), resolveAll(hidden)
	covered := slices.Concat(private, hidden)
	slices.Sort(covered)
	var args, bound, masks []string
	for _, path := range slices.Compact(slices.Sorted(slices.Values(shown))) {
		source, err := filepath.EvalSymlinks(path)
		if err != nil || !filepath.IsAbs(path) || withinAny(source, hidden) {
			continue
		}
		if withinAny(path, bound) && !withinAny(path, masks) {
			continue
		}
		// Without --dir, bubblewrap would create parent directories that only their owner can enter.
		args = append(args, "--dir", filepath.Dir(path), "--ro-bind", source, path)
		bound = append(bound, path)
		for _, secret := range slices.Compact(slices.Clone(covered)) {
			if rest, ok := strings.CutPrefix(secret, source+"/"); ok {
				mask := filepath.Join(path, rest)
				masks = append(masks, mask)
				if info, err := os.Stat(secret); err == nil && !info.IsDir() {
					args = append(args, "--ro-bind", os.DevNull, mask)
				} else {
					args = append(args, "--tmpfs", mask)
				}
			}
		}
	}
	return args
}

// withoutParents drops each path that equals or contains one of the directories, since PATH may name the home
// itself. System paths stay, and view masks the private directories inside them.
func withoutParents(paths, dirs []string) []string {
	dirs = resolveAll(dirs)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		source, err := filepath.EvalSymlinks(path)
		return err != nil || !slices.Contains(systemPaths, path) &&
			slices.ContainsFunc(dirs, func(dir string) bool { return within(dir, source) })
	})
}

// resolveAll follows links, and leaves out what does not exist.
func resolveAll(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil {
			if target, err := filepath.EvalSymlinks(absolute); err == nil {
				resolved = append(resolved, target)
			}
		}
	}
	return resolved
}

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

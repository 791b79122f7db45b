//go:build bare

package bare

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/test/harness"
)

// A root is a directory that holds a minimal Debian, and this project's last commit as a repository in /origin.
type root struct {
	t   *testing.T
	dir string
}

func onHost(t *testing.T, env []string, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func newRoot(t *testing.T) root {
	r := root{t, t.TempDir()}
	debootstrap, err := programs.Path(t.Context(), "debootstrap", t.Output())
	harness.Must(t, err)
	scripts := filepath.Join(debootstrap, "..", "..", "root", "usr", "share", "debootstrap")
	harness.Must(t, os.Chmod(r.dir, 0o755))
	onHost(t, []string{"DEBOOTSTRAP_DIR=" + scripts}, debootstrap, "--variant=minbase", "--include=git,make,ca-certificates", "bookworm", r.dir)
	// The network may be behind a proxy with an authority of its own.
	onHost(t, nil, "cp", "--dereference", "--parents", "/etc/ssl/certs/ca-certificates.crt", "/etc/hosts", r.dir)
	onHost(t, nil, "git", "clone", "--quiet", "--bare", "--no-hardlinks", harness.Root(), r.path("origin"))
	return r
}

func (r root) path(name string) string { return filepath.Join(r.dir, name) }

func (r root) write(name, text string) {
	harness.Must(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	harness.Must(r.t, os.WriteFile(r.path(name), []byte(text), 0o600))
}

// enter lends the root this machine's Go, and Go's caches, which change only how long a build takes.
const enter = `root=$1
lend() { mkdir -p "$root$2" && mount --rbind "$1" "$root$2"; }
mount --bind "$root" "$root"
for dir in /proc /sys /dev; do lend $dir $dir; done
lend "$(go env GOROOT)" /usr/local/go
lend "$(go env GOMODCACHE)" /root/go/pkg/mod
lend "$(go env GOCACHE)" /root/.cache/go-build
cd "$root"
pivot_root . mnt
shift
exec /bin/sh -c 'umount --lazy /mnt && exec env -i "$@"' - "$@"`

const searchPath = "/usr/local/go/bin:/usr/local/bin:/usr/sbin:/usr/bin"

// run runs a script with no variables but those that are given, and returns its exit code.
func (r root) run(script string, env ...string) int {
	args := append([]string{"--mount", "sh", "-ec", enter, "-", r.dir, "HOME=/root", "PATH=" + searchPath}, env...)
	cmd := exec.Command("unshare", append(args, "bash", "-ec", script)...)
	cmd.Stdout = r.t.Output()
	cmd.Stderr = cmd.Stdout
	_ = cmd.Run() // the exit code is -1 if it did not start
	return cmd.ProcessState.ExitCode()
}

func (r root) must(script string, env ...string) {
	r.t.Helper()
	if code := r.run(script, env...); code != 0 {
		r.t.Fatalf("exit code %d from:\n%s", code, script)
	}
}

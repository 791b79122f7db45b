//go:build real

package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"
)

func init() {
	tested = append(tested, Bubblewrap)
	// The tests move the cache, and would fetch bubblewrap once each.
	if _, err := exec.LookPath("bwrap"); err != nil && os.Getenv(supervisorVariable) == "" {
		if bwrap, err := programs.Path(context.Background(), "bwrap", os.Stderr); err == nil {
			_ = os.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(bwrap))
		}
	}
}

func confined(t *testing.T, config Config) *Sandbox {
	config.Project, config.Isolation = "sandbox-test", Bubblewrap
	return open(t, config)
}

// public makes a directory whose permissions stop nobody, so that only the sandbox can.
func public(t *testing.T) string {
	dir, err := os.MkdirTemp("", "public-")
	must(t, err, os.Chmod(dir, 0o777))
	t.Cleanup(func() { removeTree(dir) })
	return dir
}

func TestSecretsAreOutOfSight(t *testing.T) {
	shown, home := public(t), public(t)
	state := filepath.Join(shown, "state")
	checkout := filepath.Dir(write(t, filepath.Join(state, "checkouts", "one", "source"), "visible\n", 0o644))
	secrets := []string{
		write(t, filepath.Join(state, "signing.key"), "secret", 0o644),
		write(t, filepath.Join(shown, "token"), "secret", 0o644),
		write(t, filepath.Join(home, ".ssh", "id_ed25519"), "secret", 0o644),
		write(t, filepath.Join(home, ".cargo", "credentials.toml"), "secret", 0o644),
		write(t, filepath.Join(public(t), "elsewhere"), "secret", 0o644),
	}
	must(t, os.Symlink(secrets[0], filepath.Join(checkout, "link")))
	tool := write(t, filepath.Join(home, ".cargo", "bin", "tool"), "#!/bin/sh\ncat \"$RUSTUP_HOME/toolchain\"\n", 0o755)
	write(t, filepath.Join(home, ".rustup", "toolchain"), "visible\n", 0o644)
	t.Setenv("HOME", home)
	t.Setenv("RUSTUP_HOME", "")
	t.Setenv("PATH", strings.Join([]string{home, state, filepath.Dir(tool), os.Getenv("PATH")}, ":"))

	s := confined(t, Config{Hidden: []string{state, secrets[1]}, ReadOnly: []string{shown}})
	output := succeed(t, s, Command{
		Script:   `tool; cat source link "$@" 2>/dev/null; true`,
		Args:     append(secrets, write(t, filepath.Join(shown, "data"), "visible\n", 0o644)),
		Checkout: checkout,
	})
	if output != "visible\nvisible\nvisible\n" {
		t.Errorf("got %q", output)
	}
}

func TestWritesStayInside(t *testing.T) {
	shown, checkout := public(t), t.TempDir()
	must(t, exec.Command("git", "init", "--quiet", checkout).Run(), os.Chmod(filepath.Join(checkout, ".git"), 0o777))
	s := confined(t, Config{ReadOnly: []string{shown}})
	output := succeed(t, s, Command{
		Script:   `exec 2>/dev/null; for dir in "$1" .git / . /dev/shm; do touch "$dir/new" && echo "$dir"; done; mv .git moved; git status --short`,
		Args:     []string{shown},
		Checkout: checkout,
	})
	if output != ".\n/dev/shm\n?? new\n" {
		t.Errorf("got %q", output)
	}
	if out, err := exec.Command("git", "-C", checkout, "add", "--all").CombinedOutput(); err != nil {
		t.Errorf("the harness can no longer use the repository: %s", out)
	}
	if result, _ := run(t, s, Command{Script: "touch other", Checkout: checkout, CompilerOnly: true}); result.OK() {
		t.Error("a compiler wrote to the checkout")
	}
}

func TestCommandHasNoPrivileges(t *testing.T) {
	shown := public(t)
	// The link must not make a harness that is root hand the file over along with the checkout.
	owned := write(t, filepath.Join(shown, "root-only"), "secret", 0o640)
	checkout := t.TempDir()
	must(t, os.Symlink(owned, filepath.Join(checkout, "link")))
	output := succeed(t, confined(t, Config{ReadOnly: []string{shown}}), Command{
		Script:   `cat /proc/self/status "$1"; test -e "/proc/$2" && echo sees the harness; ls /proc/1/fd/ && echo sees the supervisor; true`,
		Args:     []string{owned, strconv.Itoa(os.Getpid())},
		Checkout: checkout,
	})
	for _, want := range []string{"CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "CapInh:\t0000000000000000", "NoNewPrivs:\t1"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
	if strings.Contains(output, "sees") || strings.Contains(output, "Uid:\t0\t") || os.Geteuid() == 0 && strings.Contains(output, "secret") {
		t.Errorf("got:\n%s", output)
	}
}

func TestHarnessWithoutRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		TestWritesStayInside(t)
		return
	}
	dir := public(t)
	self, err := os.ReadFile(os.Args[0])
	must(t, err)
	cmd := exec.Command(write(t, filepath.Join(dir, "test"), string(self), 0o755), "-test.skip=WithoutRoot|GoTest|TimeIsUp")
	// Where bubblewrap is not installed, this user fetches a copy of their own.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir, "SHAKEDOWN_CACHE="+dir, "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir, "TMPDIR=/tmp")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 12345, Gid: 12345}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestOnlyListedPortsAreReachable(t *testing.T) {
	var strays atomic.Int32
	stray := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	temporal := httptest.NewServer(stray)
	defer temporal.Close()
	socket := filepath.Join(public(t), "engine.sock")
	engine, err := net.Listen("unix", socket)
	must(t, err, os.Chmod(socket, 0o777))
	defer func() { _ = engine.Close() }()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "service ") }))
	defer service.Close()

	output := succeed(t, confined(t, Config{}), Command{
		Script: `curl -s "$1"; curl -s "$2"; printf '%s ' $?
			curl -s --noproxy '' -o /dev/null -w '%{http_code} ' "$2"; curl -s --noproxy '' --proxytunnel -w '%{http_connect} ' "$2"
			test -e "$3" || echo no socket`,
		Args:  []string{service.URL, temporal.URL, socket},
		Ports: []int{service.Listener.Addr().(*net.TCPAddr).Port},
	})
	if output != "service 7 403 403 no socket\n" || strays.Load() != 0 {
		t.Errorf("got %q and %d stray requests", output, strays.Load())
	}
}

func TestGoTestIsCachedUnlessItReachesServices(t *testing.T) {
	s, unique := confined(t, Config{}), rand.Text()
	for i, step := range []struct {
		ports  []int
		cached bool
	}{{nil, false}, {nil, true}, {[]int{18080}, false}} {
		checkout := t.TempDir()
		write(t, filepath.Join(checkout, "go.mod"), "module example.test/app\n\ngo 1.24\n", 0o644)
		write(t, filepath.Join(checkout, "app_test.go"), fmt.Sprintf("package app\nimport \"testing\"\nfunc Test%s(*testing.T) {}\n", unique), 0o644)
		// The module comes from the user's own cache, since the command has no other proxy.
		output := succeed(t, s, Command{
			Script:   `GOPROXY=${GOPROXY%%|*} GOSUMDB=off GOMODCACHE=/tmp/modules go mod download golang.org/x/net@$1 && go test -vet=off ./...`,
			Args:     []string{netVersion(t)},
			Checkout: checkout, Ports: step.ports,
		})
		if strings.Contains(output, "(cached)") != step.cached {
			t.Errorf("run %d gave %q", i+1, output)
		}
	}
}

func netVersion(t *testing.T) string {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "golang.org/x/net").Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}

//go:build real || k3d

package sandbox

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// confined opens a sandbox of the isolation that the build tag has added.
func confined(t *testing.T, config Config) *Sandbox {
	if config.Project, config.Isolation = "sandbox-test", tested[len(tested)-1]; config.Isolation == Docker {
		useEngine(t)
	}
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

func TestOnlyListedPortsAreReachable(t *testing.T) {
	var strays atomic.Int32
	stray := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	temporal := httptest.NewServer(stray)
	defer temporal.Close()
	socket := filepath.Join(public(t), "engine.sock")
	engine, err := net.Listen("unix", socket)
	must(t, err, os.Chmod(socket, 0o777))
	defer func() { _ = engine.Close() }()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))
	defer service.Close()

	output := succeed(t, confined(t, Config{}), Command{
		Args: []string{"bash", "-c", `ask() { (exec 3<>"/dev/tcp/127.0.0.1/${1##*:}" && printf '%s HTTP/1.0\r\n\r\n' "$2" >&3 && head -n 1 <&3 | cut -c 10-12) 2>/dev/null; }
			ask "$1" "GET /"; ask "$2" "GET /" || echo refused; ask "$HTTP_PROXY" "GET $2/"; ask "$HTTP_PROXY" "CONNECT ${2#*//}"
			test -e "$3" || echo no socket`, "-", service.URL, temporal.URL, socket},
		Ports: []int{service.Listener.Addr().(*net.TCPAddr).Port},
	})
	if output != "202\nrefused\n403\n403\nno socket\n" || strays.Load() != 0 {
		t.Errorf("got %q and %d stray requests", output, strays.Load())
	}
}

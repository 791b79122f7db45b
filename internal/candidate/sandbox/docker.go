package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	rig "github.com/shakedown/shakedown/internal/rig/binary"

	"github.com/shakedown/shakedown/internal/candidate/sandbox/guest"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/relay"
)

const (
	// defaultImage has Go, git, make, a C compiler and Python.
	defaultImage = "golang:1.26"
	// emptyImage lies under the host's own files.
	emptyImage = "shakedown.local/sandbox:empty"
)

// An engine runs each command in a container that has no network and no capabilities.
type engine struct {
	image string
	// supervisor and scratch are in the cache, which Docker's virtual machines share where they do not share /tmp.
	supervisor, scratch string
}

func docker(ctx context.Context, stdin []byte, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stdin = bytes.NewReader(stdin)
	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("%.300s", bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSpace(string(out)), err
}

func engineArch(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	arch, err := docker(ctx, nil, "version", "--format", "{{.Server.Arch}}")
	if err != nil {
		return "", fmt.Errorf("no Docker engine answers: %w", err)
	}
	return arch, nil
}

// useDocker isolates with an engine that has just run a command here.
func (s *Sandbox) useDocker(ctx context.Context) error {
	e := &engine{image: s.config.Image, scratch: filepath.Join(s.host.cache, "sandbox", string(Docker))}
	if runtime.GOOS != "linux" {
		e.image = cmp.Or(e.image, defaultImage)
	}
	if err := e.prepare(ctx, cmp.Or(s.config.Progress, io.Discard)); err != nil {
		return err
	}
	checkout, err := os.MkdirTemp(e.scratch, "trial-")
	if err != nil {
		return err
	}
	defer removeTree(checkout)
	var output bytes.Buffer
	s.engine = e
	_, err = s.Run(ctx, Command{Script: ": >written", Checkout: checkout, Output: &output, Timeout: time.Minute})
	if !exists(filepath.Join(checkout, "written")) {
		s.engine = nil
		return errors.Join(fmt.Errorf("a container cannot write this machine's files, as with a remote or rootless engine: %.300s", bytes.TrimSpace(output.Bytes())), err)
	}
	return nil
}

func (e *engine) prepare(ctx context.Context, progress io.Writer) error {
	arch, err := engineArch(ctx)
	if err != nil {
		return err
	}
	program, err := rig.Binary(ctx, rig.Helper, arch)
	if err != nil {
		return err
	}
	e.supervisor = filepath.Join(e.scratch, fmt.Sprintf("supervisor-%.8x", sha256.Sum256(program)))
	if _, err := disk.Once(e.supervisor, func() ([]byte, error) { return program, nil }); err != nil {
		return err
	}
	if err := os.Chmod(e.supervisor, 0o755); err != nil {
		return err
	}
	switch _, absent := docker(ctx, nil, "image", "inspect", cmp.Or(e.image, emptyImage)); {
	case absent == nil:
	case e.image == "":
		_, err = docker(ctx, make([]byte, 1024), "image", "import", "-", emptyImage) // that is an empty tarball
	default:
		_, _ = fmt.Fprintln(progress, "pulling", e.image, "for the sandbox")
		_, err = docker(ctx, nil, "image", "pull", "--quiet", "--", e.image)
	}
	return err
}

func (e *engine) args(mounts []mount) []string {
	user := fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())
	if os.Geteuid() == 0 {
		user = fmt.Sprintf("%d:%[1]d", nobody)
	}
	args := []string{
		"run", "--rm", "--interactive", "--log-driver=none", "--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges",
		"--read-only", "--shm-size=1g", "--user=" + user, "--entrypoint=" + supervisorPath,
	}
	// Docker would pass on the proxies in its own settings, with their passwords.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY"} {
		args = append(args, "--env="+name+"=", "--env="+strings.ToLower(name)+"=")
	}
	mounts = append(mounts, mount{source: e.supervisor, target: supervisorPath})
	for i, m := range mounts {
		// Docker has a /sys of its own, an engine in a box has another /var/lib, and a target may come only once.
		if within(m.target, "/sys") || within(m.target, "/var/lib") && slices.Contains(systemPaths, m.target) ||
			slices.ContainsFunc(mounts[i+1:], func(later mount) bool { return later.target == m.target }) {
			continue
		}
		fields := []string{"type=tmpfs", "dst=" + m.target, "tmpfs-mode=755"}
		if m.source != "" {
			fields = []string{"type=bind", "src=" + m.source, "dst=" + m.target, fmt.Sprint("readonly=", !m.writable)}
		}
		var option strings.Builder
		_ = csv.NewWriter(&option).WriteAll([][]string{fields}) // a Builder does not fail
		args = append(args, "--mount="+strings.TrimSuffix(option.String(), "\n"))
	}
	return append(args, "--", cmp.Or(e.image, emptyImage), "sandbox")
}

// run waits for the command's exit code. The container ends when its input closes, whether because ctx ended or
// because the harness was killed.
func (e *engine) run(ctx context.Context, mounts []mount, j job, g *gateway, output io.Writer) (int, error) {
	cmd := exec.CommandContext(ctx, "docker", e.args(mounts)...)
	to, toErr := cmd.StdinPipe()
	from, err := cmd.StdoutPipe()
	if err := cmp.Or(toErr, err); err != nil {
		return 0, err
	}
	// In a session of its own, the client does not pass the terminal's interrupt on.
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay, cmd.SysProcAttr = output, to.Close, grace, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	session, failure := guest.Streams(from, to, false)
	if failure == nil {
		defer func() { _ = session.Close() }()
		go serveStreams(serving, session, j.Ports, g)
		failure = sendJob(session, j)
	}
	if failure != nil {
		_ = to.Close()
	}
	_ = cmd.Wait() // The process state says all that matters.
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	code := guest.ExitCode(status)
	if failure != nil {
		return 0, fmt.Errorf("start the command: %w", errSupervisorEnded)
	} else if code != 0 && ctx.Err() == nil {
		_, err = engineArch(ctx)
	}
	return code, err
}

func sendJob(session *yamux.Session, j job) error {
	control, err := session.Open()
	if err == nil {
		err = json.NewEncoder(control).Encode(j)
	}
	if err == nil {
		_, err = io.CopyN(control, control, 1)
	}
	return err
}

// serveStreams leads each of the guest's connections to the gateway, or to one of the job's ports.
func serveStreams(ctx context.Context, session *yamux.Session, ports []int, g *gateway) {
	g.serve(ctx, proxyListener{session, func(stream net.Conn, port int) {
		if !slices.Contains(ports, port) {
			_ = stream.Close()
		} else if far, err := relay.TCP(loopback(port))(ctx); err != nil {
			_ = stream.Close()
		} else {
			relay.Join(ctx, stream, far)
		}
	}})
}

// A proxyListener accepts the streams that are for the gateway, and hands the others on.
type proxyListener struct {
	*yamux.Session
	other func(stream net.Conn, port int)
}

func (l proxyListener) Accept() (net.Conn, error) {
	for {
		stream, err := l.Session.Accept()
		var port uint16
		if err == nil {
			err = binary.Read(stream, binary.BigEndian, &port)
		}
		if err != nil || port == guest.ProxyPort {
			return guest.Stream{Conn: stream}, err
		}
		go l.other(guest.Stream{Conn: stream}, int(port))
	}
}

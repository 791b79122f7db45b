package dockertest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/enclosure"
	"github.com/shakedown/shakedown/internal/host/programs"
)

const (
	role   = "shakedown-dockerd"
	socket = "/run/docker.sock"
)

//go:embed runc.sh
var runcScript string

// By default, containerd would write to the host's /opt, and dockerd to its /etc/docker.
const (
	containerdConfig = `version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
`
	dockerdConfig = `{
  "deprecated-key-path": "/run/key.json",
  "containerd": "/run/containerd/containerd.sock",
  "group": "root",
  "iptables": false,
  "ip-masq": false,
  "default-cgroupns-mode": "private",
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "default-runtime": "lesser",
  "runtimes": {"lesser": {"path": "/run/lesser-runc"}},
  "userland-proxy-path": "` + proxyPath + `"
}`
)

func initEngine() {
	enclosure.Init(role, supervise)
	initProxy()
}

func startEngine(ctx context.Context, dir string) (string, error) {
	if err := enclosure.Available(); err != nil {
		return "", fmt.Errorf("no private engine, since %w; set %s to your engine's DOCKER_HOST", err, AttachVariable)
	}
	bin := filepath.Join(dir, "bin")
	if err := os.Mkdir(bin, 0o755); err != nil {
		return "", err
	}
	var keep []string
	for name, program := range map[string]string{
		"dockerd": "dockerd", "docker-init": "tini-static", "runc": "runc", "ip": "ip", "iptables": "iptables",
		"containerd": "containerd", "containerd-shim-runc-v2": "containerd-shim-runc-v2",
	} {
		path, err := programs.Path(ctx, program, os.Stderr)
		if err != nil {
			return "", err
		}
		if err := os.Symlink(path, filepath.Join(bin, name)); err != nil {
			return "", err
		}
		keep = append(keep, filepath.Dir(filepath.Dir(path)))
	}
	network, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return "", err
	}
	defer func() { _ = network.Close() }()

	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	e := enclosure.Enclosure{Dir: dir}
	if err := e.Start(ctx, enclosure.Spec{Role: role, Keep: keep, Handover: network}); err != nil {
		return "", err
	}
	path, err := e.Path(socket)
	return "unix://" + path, err
}

func stopEngine(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	return enclosure.Enclosure{Dir: dir}.Stop(ctx)
}

// supervise runs inside. The engine's images and containers live in the enclosure's own /var/lib, in memory.
func supervise(e enclosure.Enclosure, _ *os.File) error {
	err := errors.Join(
		enclosure.Delegate(),
		enclosure.ReadOnly("/proc/sys/kernel"),
		os.Setenv("PATH", filepath.Join(e.Dir, "bin")+":"+os.Getenv("PATH")),
		// This keeps both daemons from loading AppArmor profiles into the host's kernel.
		os.Setenv("container", "shakedown"),
		os.WriteFile("/run/containerd.toml", []byte(containerdConfig), 0o600),
		os.WriteFile("/run/daemon.json", []byte(dockerdConfig), 0o600),
		os.WriteFile("/run/lesser-runc", []byte(runcScript), 0o700),
		os.Symlink("/proc/1/exe", proxyPath),
	)
	if err != nil {
		return err
	}
	if err := command("ip", "link", "set", "lo", "up").Run(); err != nil {
		return err
	}
	stopped := make(chan error)
	for _, daemon := range []struct {
		cmd    *exec.Cmd
		socket string
	}{
		{command("containerd", "--config=/run/containerd.toml"), "/run/containerd/containerd.sock"},
		{command("dockerd", "--config-file=/run/daemon.json", "--oom-score-adjust=0"), socket},
	} {
		go func() { stopped <- errors.Join(fmt.Errorf("%s stopped", daemon.cmd.Args[0]), daemon.cmd.Run()) }()
		// dockerd accepts connections early, and holds them until it is ready.
		for !accepts(daemon.socket) {
			select {
			case err := <-stopped:
				return err
			case <-time.After(20 * time.Millisecond):
			}
		}
	}
	if err := e.Ready(); err != nil {
		return err
	}
	return <-stopped
}

func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func accepts(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

//go:build real

package compose_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"
)

type service struct {
	Image       string
	Build       struct{ Context, Dockerfile string }
	Command     []string
	Restart     string
	NetworkMode string `json:"network_mode"`
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load has Compose itself validate and resolve the file, which needs no engine.
func load(t *testing.T) map[string]service {
	t.Helper()
	compose, err := programs.Path(t.Context(), "docker-compose", os.Stderr)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), compose, "--file", "../../docker-compose.yml", "config", "--format", "json")
	var warnings strings.Builder
	cmd.Stderr = &warnings
	cmd.Env = append(os.Environ(), "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none"))
	text, err := cmd.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("compose config: %v: %s", err, &warnings)
	}
	var project struct{ Services map[string]service }
	must(t, json.Unmarshal(text, &project))
	return project.Services
}

func TestServicesArePinnedProbedAndOnLoopback(t *testing.T) {
	pinned := regexp.MustCompile(`:\d+\.\d+`)
	for name, s := range load(t) {
		images := []string{s.Image}
		if s.Image == "" {
			text, err := os.ReadFile(filepath.Join(s.Build.Context, s.Build.Dockerfile))
			must(t, err)
			images = regexp.MustCompile(`(FROM |--from=)\S+[:/]\S+`).FindAllString(string(text), -1)
		}
		if len(images) == 0 || slices.ContainsFunc(images, func(image string) bool { return !pinned.MatchString(image) }) {
			t.Errorf("%s: not every image is pinned: %q", name, images)
		}
		if s.Restart == "unless-stopped" && len(s.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes %s on %q", name, port.Published, port.HostIP)
			}
		}
		for _, volume := range s.Volumes {
			if volume.Type == "bind" && volume.Source != "/var/run/docker.sock" {
				_, err := os.Stat(volume.Source)
				must(t, err)
			}
		}
	}
}

func TestWorkerReachesWhatItNeeds(t *testing.T) {
	services := load(t)
	worker := services["worker"]
	if worker.NetworkMode != "host" || !slices.Equal(worker.Command, []string{"shakedown", "worker"}) {
		t.Errorf("the worker runs %q on the network %q", worker.Command, worker.NetworkMode)
	}
	for variable, name := range map[string]string{"TEMPORAL_ADDRESS": "temporal", "OTEL_EXPORTER_OTLP_ENDPOINT": "jaeger"} {
		var published []string
		for _, port := range services[name].Ports {
			published = append(published, port.HostIP+":"+port.Published)
		}
		if address := strings.TrimPrefix(worker.Environment[variable], "http://"); !slices.Contains(published, address) {
			t.Errorf("%s is %q, and %s publishes %q", variable, address, name, published)
		}
	}
	mounts := map[string]string{}
	for _, volume := range worker.Volumes {
		mounts[volume.Target] = volume.Type
	}
	if mounts[worker.Environment["SHAKEDOWN_HOME"]] != "volume" || mounts["/var/run/docker.sock"] != "bind" {
		t.Errorf("the worker mounts %v", mounts)
	}
}

func TestNamespaceScriptCanRunTwice(t *testing.T) {
	temporal, err := programs.Path(t.Context(), "temporal", os.Stderr)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	must(t, listener.Close())
	server := exec.Command(temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGKILL)
		_ = server.Wait()
	})
	t.Setenv("PATH", filepath.Dir(temporal)+":"+os.Getenv("PATH"))
	t.Setenv("TEMPORAL_ADDRESS", "127.0.0.1:"+port)
	// The development server makes the default namespace itself, so the script is given another.
	t.Setenv("TEMPORAL_NAMESPACE", "fresh")
	for _, wantCreated := range []bool{true, false} {
		output, err := exec.CommandContext(t.Context(), "sh", "namespace.sh").CombinedOutput()
		if err != nil || strings.Contains(string(output), "successfully registered") != wantCreated {
			t.Fatalf("want created=%t, got %v: %s", wantCreated, err, output)
		}
	}
}

// Package k3dtest lets tests run the k3d provider for real. Where the engine cannot get k3s, it builds a node
// image from upstream Kubernetes that speaks k3d's protocol. That tests the provider and the library, not k3s.
package k3dtest

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/host/disk"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"

	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/cluster/k3d/dockertest"
)

// Main is the body of TestMain.
func Main(m *testing.M) { os.Exit(Run(m.Run)) }

// Run is Main around any function that runs the tests. It returns the exit code.
func Run(tests func() int) int {
	initNode()
	return dockertest.Run(tests)
}

var prepared struct {
	sync.Once
	env []string
	err error
}

// Env returns the variables, as NAME=value, with which the provider uses the tests' engine and images.
func Env(t testing.TB) []string {
	t.Helper()
	docker := Docker(t)
	prepared.Do(func() {
		prepared.env = []string{"DOCKER_HOST=" + docker.DaemonHost()}
		if !dockertest.Private() && obtain(t.Context(), docker, k3d.K3sImage) {
			return
		}
		t.Log("k3s is out of reach: the node runs upstream Kubernetes")
		prepared.err = importNodeImage(t.Context(), docker)
		// The library's fixes replace the entrypoint with one that starts /bin/k3s.
		prepared.env = append(prepared.env, k3d.K3sImageVariable+"="+nodeImage, k3d.ToolsImageVariable+"="+nodeImage,
			"K3D_FIX_DNS=0", "K3D_FIX_MOUNTS=0", "K3D_FIX_CGROUPV2=0")
	})
	if prepared.err != nil {
		t.Fatalf("build the node image: %v", prepared.err)
	}
	return prepared.env
}

// Supply puts stand-ins for the upstream node's own images into a directory of supplied images, where there is no registry.
func Supply(t testing.TB, dir string) {
	t.Helper()
	if !dockertest.Private() {
		return
	}
	for file, reference := range map[string]string{"pause.tar": k3d.PauseImage, "helper.tar": helperImage} {
		_, err := disk.Once(filepath.Join(dir, file), func() ([]byte, error) { return os.ReadFile(clustertest.BusyboxTarball(t, reference).Tarball) })
		check(t, err)
	}
}

// helperImage is the one that the upstream node names as k3s names its own. It runs neither that nor the pause image.
const helperImage = "rancher/mirrored-library-busybox:1.37.0"

const nodeImage = "shakedown.local/upstream-node:test"

// Setenv puts Env into this process's environment for the length of the test.
func Setenv(t testing.TB) {
	t.Helper()
	for _, entry := range Env(t) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// Docker returns a client of the tests' engine.
func Docker(t testing.TB) *client.Client {
	t.Helper()
	docker, err := client.NewClientWithOpts(client.WithHost(dockertest.Host(t)), client.WithAPIVersionNegotiation())
	check(t, err)
	t.Cleanup(func() { _ = docker.Close() })
	return docker
}

// Inventory lists the engine's containers, networks and volumes, to compare before and after.
func Inventory(t testing.TB) []string {
	t.Helper()
	docker, ctx := Docker(t), context.Background()
	var all []string
	containers, err := docker.ContainerList(ctx, container.ListOptions{All: true})
	check(t, err)
	for _, c := range containers {
		all = append(all, fmt.Sprintf("container %s %.12s %s", c.Names, c.ID, c.State))
	}
	networks, err := docker.NetworkList(ctx, network.ListOptions{})
	check(t, err)
	for _, n := range networks {
		all = append(all, fmt.Sprintf("network %s %.12s", n.Name, n.ID))
	}
	volumes, err := docker.VolumeList(ctx, volume.ListOptions{})
	check(t, err)
	for _, v := range volumes.Volumes {
		all = append(all, "volume "+v.Name)
	}
	slices.Sort(all)
	return all
}

// obtain reports whether the engine has an image, or can pull it.
func obtain(ctx context.Context, docker *client.Client, reference string) bool {
	if _, err := docker.ImageInspect(ctx, reference); err == nil {
		return true
	}
	if progress, err := docker.ImagePull(ctx, reference, image.PullOptions{}); err == nil {
		_, _ = io.Copy(io.Discard, progress)
		_ = progress.Close()
	}
	_, err := docker.ImageInspect(ctx, reference)
	return err == nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

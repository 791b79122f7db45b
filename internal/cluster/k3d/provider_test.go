//go:build k3d

package k3d_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/verdict"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/cluster/k3d"
	"github.com/shakedown/shakedown/internal/cluster/k3d/k3dtest"
)

const (
	name  = "shakedown-provider-test"
	owner = "test"
	// creator is a role of the test binary: a process that creates a cluster, and can be killed while it does.
	creator = "creator"
)

func TestMain(m *testing.M) {
	if os.Args[0] == creator {
		_, err := k3d.New(k3d.Options{Owner: owner, Dir: os.Args[1], Images: published}).Create(context.Background(), name)
		fmt.Println(err)
		os.Exit(0)
	}
	k3dtest.Main(m)
}

func published(ctx context.Context, reference, arch string) (cluster.Image, error) {
	built, err := image.Published(ctx, reference, arch, home.Images{}, os.Stderr)
	return built.Image, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setUp returns a provider, and checks after the test that the engine and the user's kubeconfig are as before.
func setUp(t *testing.T, options k3d.Options) (*k3d.Provider, string) {
	t.Helper()
	k3dtest.Setenv(t)
	t.Setenv(home.ImagesVariable, t.TempDir())
	k3dtest.Supply(t, os.Getenv(home.ImagesVariable))
	options.Owner, options.Dir, options.Images = owner, t.TempDir(), published
	t.Setenv("KUBECONFIG", filepath.Join(options.Dir, "users-own"))
	before := k3dtest.Inventory(t)
	t.Cleanup(func() {
		unchanged(t, before)
		if files, err := os.ReadDir(options.Dir); err != nil || len(files) > 0 {
			t.Errorf("files are left: %v, %v", files, err)
		}
	})
	return k3d.New(options), options.Dir
}

func unchanged(t *testing.T, before []string) {
	t.Helper()
	if diff := cmp.Diff(before, k3dtest.Inventory(t)); diff != "" {
		t.Errorf("the engine's contents changed:\n%s", diff)
	}
}

// crash kills a process in the middle of Create, as soon as it has made a container with this suffix.
func crash(t *testing.T, dir, suffix string) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := &exec.Cmd{Path: self, Args: []string{creator, dir}, Stdout: os.Stderr}
	must(t, cmd.Start())
	clustertest.Eventually(t, "the container", func() error {
		_, err := k3dtest.Docker(t).ContainerInspect(t.Context(), "k3d-"+name+suffix)
		return err
	})
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
}

func expectForeign(t *testing.T, provider *k3d.Provider) {
	t.Helper()
	before := k3dtest.Inventory(t)
	_, createErr := provider.Create(t.Context(), name)
	_, findErr := provider.Find(t.Context(), name)
	for call, err := range map[string]error{
		"Create": createErr, "Find": findErr, "Import": provider.Import(t.Context(), name, nil), "Delete": provider.Delete(t.Context(), name),
	} {
		if !errors.Is(err, cluster.ErrForeign) {
			t.Errorf("%s: want ErrForeign, got %v", call, err)
		}
	}
	if names, err := provider.List(t.Context()); err != nil || len(names) > 0 {
		t.Errorf("List: %v, %v", names, err)
	}
	unchanged(t, before)
}

func TestLifecycleAfterACrash(t *testing.T) {
	provider, dir := setUp(t, k3d.Options{})
	t.Cleanup(func() { must(t, provider.Delete(context.Background(), name)) })
	must(t, k3d.Available(t.Context()))
	crash(t, dir, "-server-0")
	if _, err := provider.Find(t.Context(), name); !errors.Is(err, cluster.ErrNotFound) {
		t.Errorf("Find of half a cluster: %v", err)
	}

	c, err := provider.Create(t.Context(), name)
	must(t, err)
	created := k3dtest.Inventory(t)
	if again, err := provider.Create(t.Context(), name); err != nil || again != c {
		t.Errorf("a second Create: %v, %v", again, err)
	}
	unchanged(t, created)

	server, err := k3dtest.Docker(t).ContainerInspect(t.Context(), "k3d-"+name+"-server-0")
	must(t, err)
	var published []string
	for _, bindings := range server.NetworkSettings.Ports {
		for _, binding := range bindings {
			published = append(published, "https://"+binding.HostIP+":"+binding.HostPort)
		}
	}
	config := clustertest.ConfigOf(t, c)
	if !slices.Equal(published, []string{config.Host}) || !strings.HasPrefix(config.Host, "https://127.0.0.1:") {
		t.Errorf("published %v, and the kubeconfig says %s", published, config.Host)
	}

	image := clustertest.BusyboxTarball(t, "shakedown.local/busybox:k3d")
	must(t, provider.Import(t.Context(), name, []cluster.Image{image}))
	misnamed := cluster.Image{Reference: "other:1", ID: image.ID, Tarball: image.Tarball}
	if err := provider.Import(t.Context(), name, []cluster.Image{misnamed}); err == nil || !strings.Contains(err.Error(), "no image of that name") {
		t.Errorf("import of an image under a wrong name: %v", err)
	}
	notAnImage := cluster.Image{Reference: "other:1", ID: image.ID, Tarball: "provider_test.go"}
	if err := provider.Import(t.Context(), name, []cluster.Image{notAnImage}); err == nil || !strings.Contains(err.Error(), "exit status 1") {
		t.Errorf("import of what is no tarball: %v", err)
	}

	expectForeign(t, k3d.New(k3d.Options{Owner: "another", Dir: t.TempDir()}))

	pod := clustertest.Pod("default", "resident", image)
	clustertest.Start(t, kubernetes.NewForConfigOrDie(config), pod)
	if got := pod.Status.ContainerStatuses[0].ImageID; got != image.ID {
		t.Errorf("the kubelet reports %s, want %s", got, image.ID)
	}
	_, err = clustertest.Exec(t, config, pod, "nslookup -type=a kubernetes.default.svc.cluster.local && nc -w 5 $KUBERNETES_SERVICE_HOST 443 -e true")
	must(t, err)
	must(t, provider.Delete(t.Context(), name))
}

func TestAnImageThatIsOutOfReachFailsAtOnce(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	provider, _ := setUp(t, k3d.Options{K3sImage: closed.Listener.Addr().String() + "/k3s:1"})
	_, err := provider.Create(t.Context(), name)
	if finding, _ := verdict.AsFinding(err); finding.Code != verdict.ImageUnavailable || !strings.Contains(finding.Detail, "no connection") {
		t.Errorf("got %v", err)
	}
}

func TestDeleteAfterACrash(t *testing.T) {
	provider, dir := setUp(t, k3d.Options{})
	crash(t, dir, "-tools")
	if names, err := provider.List(t.Context()); err != nil || !slices.Equal(names, []string{name}) {
		t.Errorf("List: %v, %v", names, err)
	}
	must(t, provider.Delete(t.Context(), name))
}

func TestAnotherAPIAddress(t *testing.T) {
	provider, _ := setUp(t, k3d.Options{APIAddress: "127.0.0.2"})
	c, err := provider.Create(t.Context(), name)
	must(t, err)
	if host := clustertest.ConfigOf(t, c).Host; !strings.HasPrefix(host, "https://127.0.0.2:") {
		t.Errorf("the API is at %s", host)
	}
	must(t, provider.Delete(t.Context(), name))
}

func TestAFailedCreateLeavesNothing(t *testing.T) {
	provider, _ := setUp(t, k3d.Options{APIAddress: "0.0.0.0"})
	if _, err := provider.Create(t.Context(), name); err == nil || !strings.Contains(err.Error(), "one IPv4 address") {
		t.Errorf("got %v", err)
	}
}

// The k3d command labels its clusters with no owner at all, and any one part may be all that is left of one.
func TestAnUnlabelledPartIsForeign(t *testing.T) {
	provider, _ := setUp(t, k3d.Options{})
	docker, ctx := k3dtest.Docker(t), t.Context()
	labels := map[string]string{"app": "k3d", "k3d.cluster": name}

	_, err := docker.NetworkCreate(ctx, "k3d-"+name, network.CreateOptions{Labels: map[string]string{"app": "k3d"}})
	must(t, err)
	expectForeign(t, provider)
	must(t, docker.NetworkRemove(ctx, "k3d-"+name))

	_, err = docker.VolumeCreate(ctx, volume.CreateOptions{Name: "k3d-" + name + "-images", Labels: labels})
	must(t, err)
	expectForeign(t, provider)
	must(t, docker.VolumeRemove(ctx, "k3d-"+name+"-images", false))

	image := k3d.K3sImage
	if override := os.Getenv(k3d.K3sImageVariable); override != "" {
		image = override
	}
	for _, suffix := range []string{"-server-0", "-agent-0", "-tools"} {
		made, err := docker.ContainerCreate(ctx, &container.Config{Image: image, Labels: labels}, nil, nil, nil, "k3d-"+name+suffix)
		must(t, err)
		expectForeign(t, provider)
		must(t, docker.ContainerRemove(ctx, made.ID, container.RemoveOptions{RemoveVolumes: true}))
	}
}

//go:build real

package native_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/cluster/enclosure"
	"github.com/shakedown/shakedown/internal/cluster/native"
)

// creator is a role of the test binary: a process that creates a cluster, and can be killed while it does.
const creator = "creator"

func TestMain(m *testing.M) {
	if os.Args[0] == creator {
		_, err := native.New(os.Args[1], nil).Create(context.Background(), os.Args[2])
		fmt.Println(err)
		os.Exit(0)
	}
	clustertest.Main(m)
}

// hostState is what a cluster could change by mistake.
func hostState(t *testing.T) map[string]string {
	t.Helper()
	state := map[string]string{}
	for _, path := range []string{
		"self/mountinfo", "net/route", "sys/kernel/hostname", "sys/net/ipv4/ip_forward",
		"sys/vm/overcommit_memory", "sys/kernel/panic", "sys/kernel/panic_on_oops", "sys/kernel/keys/root_maxkeys",
	} {
		text, err := os.ReadFile("/proc/" + path)
		must(t, err)
		state[path] = string(text)
	}
	for _, path := range []string{"/var/lib/kubelet", "/var/lib/cni", "/var/log/pods", "/run/containerd", "/opt/containerd", "/usr/libexec/kubernetes"} {
		_, err := os.Stat(path)
		state[path] = fmt.Sprint(err)
	}
	return state
}

// traces returns a check that the enclosure's present cgroups, and so its processes, and its directory are gone.
func traces(t *testing.T, e enclosure.Enclosure) func() {
	t.Helper()
	cgroups, err := e.Cgroups()
	if err != nil || len(cgroups) == 0 {
		t.Fatalf("cgroups: %v, %v", cgroups, err)
	}
	return func() {
		t.Helper()
		for _, path := range append(cgroups, e.Dir) {
			if _, err := os.Stat(path); !os.IsNotExist(err) {
				t.Errorf("%s is left", path)
			}
		}
	}
}

// startAndKillCreator kills a process in the middle of Create, once the supervisor runs.
func startAndKillCreator(t *testing.T, e enclosure.Enclosure) {
	t.Helper()
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{creator, filepath.Dir(e.Dir), filepath.Base(e.Dir)}, Stdout: os.Stderr}
	must(t, cmd.Start())
	clustertest.Eventually(t, "the supervisor", func() error {
		_, err := e.PID()
		return err
	})
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
}

func TestClusterOutlivesItsCreatorAndLeavesNothing(t *testing.T) {
	before := hostState(t)
	// Under a directory that the cluster covers, too long for a socket's address, and awkward for a shell.
	base, err := os.MkdirTemp("/var/lib", "shakedown-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(base)) })
	dir := filepath.Join(base, strings.Repeat("it's long ", 20))
	provider, e := native.New(dir, nil), enclosure.Enclosure{Dir: filepath.Join(dir, "second")}
	t.Cleanup(func() { must(t, provider.Delete(context.Background(), "second")) })
	startAndKillCreator(t, e)
	first := clustertest.Client(t)

	found, err := provider.Find(t.Context(), "second")
	must(t, err)
	pid, err := e.PID()
	must(t, err)
	again, err := provider.Create(t.Context(), "second")
	must(t, err)
	if now, _ := e.PID(); again != found || now != pid {
		t.Errorf("a second Create gave %v (process %d), want %v (process %d)", again, now, found, pid)
	}
	image := clustertest.BusyboxTarball(t, "busybox:second")
	must(t, provider.Import(t.Context(), "second", []cluster.Image{image}))
	second := kubernetes.NewForConfigOrDie(clustertest.ConfigOf(t, found))
	clustertest.Start(t, second, clustertest.Pod("default", "resident", image))
	if diff := cmp.Diff(before, hostState(t)); diff != "" {
		t.Errorf("the host changed:\n%s", diff)
	}

	checkGone := traces(t, e)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	clustertest.Eventually(t, "Find to miss the dead cluster", func() error {
		if _, err := provider.Find(t.Context(), "second"); !errors.Is(err, cluster.ErrNotFound) {
			return errors.Join(errors.New("found"), err)
		}
		return nil
	})
	if names, err := provider.List(t.Context()); err != nil || !slices.Equal(names, []string{"second"}) {
		t.Errorf("List: %v, %v", names, err)
	}

	// The dead supervisor's ID now belongs to a stranger.
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, stranger.Start())
	must(t, os.WriteFile(filepath.Join(e.Dir, "pid"), fmt.Append(nil, stranger.Process.Pid), 0o600))
	must(t, provider.Delete(t.Context(), "second"))
	checkGone()
	must(t, stranger.Process.Signal(syscall.SIGTERM))
	if err := stranger.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("the stranger ended with %v", err)
	}
	_, err = first.Discovery().ServerVersion()
	must(t, err)
}

func TestDeleteStopsAHalfStartedCluster(t *testing.T) {
	dir := t.TempDir()
	e := enclosure.Enclosure{Dir: filepath.Join(dir, "half")}
	startAndKillCreator(t, e)
	checkGone := traces(t, e)
	must(t, native.New(dir, nil).Delete(t.Context(), "half"))
	checkGone()
}

func TestOtherDirectoriesAreLeftAlone(t *testing.T) {
	dir := t.TempDir()
	provider := native.New(dir, nil)
	for name, c := range map[string]struct{ file, text, want string }{
		"foreign": {"notes.txt", "mine", cluster.ErrForeign.Error()},
		"newer":   {"cluster.json", `{"version": 2}`, "a newer Shakedown"},
		"Upper":   {"cluster.json", `{"version": 1}`, "lower-case"},
	} {
		path := filepath.Join(dir, name, c.file)
		must(t, errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(c.text), 0o600)))
		_, createErr := provider.Create(t.Context(), name)
		for _, err := range []error{createErr, provider.Delete(t.Context(), name)} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: want %q, got %v", name, c.want, err)
			}
		}
		_, err := os.Stat(path)
		must(t, err)
	}
}

// A container's root is an overlay, which cannot hold another.
func TestAClusterOnAnOverlayEndsWithItsDirectory(t *testing.T) {
	base := t.TempDir()
	for _, name := range []string{"lower", "upper", "work", "merged"} {
		must(t, os.Mkdir(filepath.Join(base, name), 0o700))
	}
	merged := filepath.Join(base, "merged")
	must(t, syscall.Mount("overlay", merged, "overlay", 0, fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", base)))
	t.Cleanup(func() { must(t, syscall.Unmount(merged, syscall.MNT_DETACH)) })
	provider, e := native.New(merged, nil), enclosure.Enclosure{Dir: filepath.Join(merged, "nested")}
	t.Cleanup(func() { must(t, provider.Delete(context.Background(), "nested")) })
	created, err := provider.Create(t.Context(), "nested")
	must(t, err)
	image := clustertest.BusyboxTarball(t, "busybox:nested")
	must(t, provider.Import(t.Context(), "nested", []cluster.Image{image}))
	writesPastItsLimit(t, clustertest.ConfigOf(t, created), clustertest.Pod("default", "writer", image))

	checkGone := traces(t, e)
	pid, err := e.PID()
	must(t, err)
	clustertest.Eventually(t, "the directory's removal", func() error { return os.RemoveAll(e.Dir) })
	clustertest.Eventually(t, "the first process to end", func() error {
		if syscall.Kill(pid, 0) == nil {
			return errors.New("it runs")
		}
		return nil
	})
	checkGone()
}

// Package clustertest gives a package's tests one real cluster of the native provider.
package clustertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/native"
)

// AttachVariable may name the directory of a running native cluster, which tests then use and leave running.
const AttachVariable = "SHAKEDOWN_TEST_CLUSTER"

var shared struct {
	provider *native.Provider
	name     string
	start    func() (cluster.Cluster, error)
}

// Main is the body of TestMain. The cluster starts when a test first asks for it.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is Main for a TestMain that has more to do. It returns the exit code.
func Run(m *testing.M) int {
	native.Init()
	InitJanitor(janitorRole, deleteClusters)

	if dir := os.Getenv(AttachVariable); dir != "" {
		dir = filepath.Clean(dir)
		shared.provider, shared.name = native.New(filepath.Dir(dir), os.Stderr), filepath.Base(dir)
		shared.start = sync.OnceValues(func() (cluster.Cluster, error) { return shared.provider.Find(context.Background(), shared.name) })
		return m.Run()
	}
	janitor, err := StartJanitor(janitorRole)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	shared.provider, shared.name = native.New(janitor.Dir, os.Stderr), "test"
	shared.start = sync.OnceValues(func() (cluster.Cluster, error) { return shared.provider.Create(context.Background(), shared.name) })
	code := m.Run()
	if err := janitor.Finish(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

const janitorRole = "shakedown-test-janitor"

func deleteClusters(dir string) error {
	provider := native.New(dir, nil)
	names, err := provider.List(context.Background())
	for _, name := range names {
		err = errors.Join(err, provider.Delete(context.Background(), name))
	}
	return err
}

// Cluster returns the shared cluster.
func Cluster(t testing.TB) cluster.Cluster {
	t.Helper()
	if shared.start == nil {
		t.Fatal("call clustertest.Main from TestMain")
	}
	c, err := shared.start()
	check(t, err)
	return c
}

// Provider returns the provider of the shared cluster.
func Provider(t testing.TB) cluster.Provider {
	t.Helper()
	Cluster(t)
	return shared.provider
}

// Config returns the administrator's client configuration, with no rate limit.
func Config(t testing.TB) *rest.Config {
	t.Helper()
	return ConfigOf(t, Cluster(t))
}

// ConfigOf is Config for any cluster.
func ConfigOf(t testing.TB, c cluster.Cluster) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	check(t, err)
	config.QPS = -1
	return config
}

// Client returns the administrator's client.
func Client(t testing.TB) kubernetes.Interface {
	t.Helper()
	client, err := kubernetes.NewForConfig(Config(t))
	check(t, err)
	return client
}

// Import loads images into the shared cluster.
func Import(t testing.TB, images ...cluster.Image) {
	t.Helper()
	check(t, Provider(t).Import(t.Context(), shared.name, images))
}

// Namespace makes a namespace in which pods can be created at once, and deletes it when the test ends.
func Namespace(t testing.TB) string {
	t.Helper()
	return NamespaceIn(t, Client(t))
}

// NamespaceIn is Namespace for any cluster.
func NamespaceIn(t testing.TB, client kubernetes.Interface) string {
	t.Helper()
	core := client.CoreV1()
	namespace, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	check(t, err)
	t.Cleanup(func() {
		// The test may have deleted the namespace, or the cluster.
		_ = core.Namespaces().Delete(context.Background(), namespace.Name, metav1.DeleteOptions{})
	})
	Eventually(t, "the default ServiceAccount", func() error {
		_, err := core.ServiceAccounts(namespace.Name).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return namespace.Name
}

// Eventually polls until try succeeds, and otherwise fails the test with the last error.
func Eventually(t testing.TB, what string, try func() error) {
	t.Helper()
	_, err := backoff.Retry(context.Background(), func() (any, error) { return nil, try() },
		backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(3*time.Minute))
	if err != nil {
		t.Fatalf("wait for %s: %v", what, err)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

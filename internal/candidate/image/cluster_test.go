//go:build real

package image

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/scenarios"
)

func init() { isolation, runTests = sandbox.Bubblewrap, clustertest.Run }

// selfCheck says "sound" only if the image gives it what the docs promise.
const selfCheck = `package main

import (
	"os"
	"time"
)

func main() {
	certificates, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	if os.Getuid() != 65532 || len(certificates) == 0 || os.WriteFile("/tmp/scratch", nil, 0o600) != nil {
		os.Exit(1)
	}
	println("sound")
	time.Sleep(time.Hour)
}
`

func TestGoImageRunsUnderItsID(t *testing.T) {
	client, namespace := clustertest.Client(t), clustertest.Namespace(t)
	r := request(t, scenarios.Image{Go: "."}, map[string]string{"go.mod": "module example.test/app\n\ngo 1.24\n", "main.go": selfCheck})
	r.Arch = runtime.GOARCH
	built, _ := build(t, r)
	clustertest.Import(t, built.Image)
	clustertest.Start(t, client, clustertest.Pod(namespace, "app", built.Image))

	pods := client.CoreV1().Pods(namespace)
	clustertest.Eventually(t, "the program's check", func() error {
		log, err := pods.GetLogs("app", &corev1.PodLogOptions{}).DoRaw(t.Context())
		if err == nil && string(log) != "sound\n" {
			err = fmt.Errorf("it logged %q", log)
		}
		return err
	})
	pod, err := pods.Get(t.Context(), "app", metav1.GetOptions{})
	must(t, err)
	if got := pod.Status.ContainerStatuses[0].ImageID; got != built.ID {
		t.Errorf("the kubelet reports %s, want %s", got, built.ID)
	}
}

func TestGoDigestDoesNotDependOnIsolation(t *testing.T) {
	unconfined, err := sandbox.New(t.Context(), sandbox.Config{Project: "image-test", Isolation: sandbox.None})
	must(t, err)
	r := request(t, scenarios.Image{Go: "./services/api/cmd/api"}, program(`"one"`))
	want, _ := build(t, r)
	r.Sandbox, r.Checkout = unconfined, checkout(t, program(`"one"`))
	if got, _ := build(t, r); got.Digest != want.Digest {
		t.Errorf("got %s and %s", got.Digest, want.Digest)
	}
}

//go:build bench && linux

package bench

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/test/harness"
)

// bare is the baseline: relay as its manifests have it, and client-go, with no Temporal, journal, rig or proofs.
type bare struct {
	t         *testing.T
	client    *kubernetes.Clientset
	namespace string
}

const paymentsService = `
---
{apiVersion: v1, kind: Service, metadata: {name: payments}, spec: {selector: {app: store}, ports: [{port: 80, targetPort: 8080}]}}`

// deployBare does as a person would: kubectl apply, and kubectl wait.
func deployBare(t *testing.T, kubeconfig, dir, image string) bare {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	config.QPS = -1
	b := bare{t: t, client: kubernetes.NewForConfigOrDie(config), namespace: "bare-" + strings.ToLower(rand.Text())}
	manifests, err := os.ReadFile(filepath.Join(dir, "deploy", "relay.yaml"))
	harness.Must(t, err)
	program, err := programs.Path(t.Context(), "kubectl", os.Stderr)
	harness.Must(t, err)
	kubectl := func(input string, args ...string) {
		cmd := exec.Command(program, append(args, "--kubeconfig", kubeconfig, "--cache-dir", kubeconfig+".cache", "--namespace", b.namespace)...)
		cmd.Stdin = strings.NewReader(input)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args[0], err, output)
		}
	}
	namespace := "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + b.namespace + "}\n---\n"
	kubectl(namespace+strings.ReplaceAll(string(manifests), "image: relay", "image: "+image)+paymentsService, "apply", "--filename", "-")
	kubectl("", "wait", "deployments", "--all", "--for", "condition=Available", "--timeout", harness.Patience.String())
	return b
}

type job struct {
	ID, Done int
	Status   string
}

func (b bare) send(request *rest.Request, path string) ([]byte, error) {
	return request.Namespace(b.namespace).Resource("services").Name("api:8080").SubResource("proxy").Suffix(path).DoRaw(b.t.Context())
}

func (b bare) ask(request *rest.Request, path string) (answer job, err error) {
	text, err := b.send(request, path)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(text, &answer)
}

func (b bare) start() (path string) {
	harness.Eventually(b.t, "a job", func() error {
		started, err := b.ask(b.client.CoreV1().RESTClient().Post(), "jobs")
		path = fmt.Sprint("jobs/", started.ID)
		return err
	})
	return path
}

func (b bare) observe(path string) job {
	seen, err := b.ask(b.client.CoreV1().RESTClient().Get(), path)
	harness.Must(b.t, err)
	return seen
}

func (b bare) awaitCases(path string, count int) {
	harness.Eventually(b.t, "the job's cases", func() error {
		if done := b.observe(path).Done; done < count {
			return fmt.Errorf("%d are done", done)
		}
		return nil
	})
}

// experiment deletes the worker during the second case, where the scenario's gate has it deleted too.
func (b bare) experiment() time.Duration {
	// One job shows that the Services route. It is in no figure, although ours includes that wait.
	b.awaitCases(b.start(), 3)
	ctx, pods, began := b.t.Context(), b.client.CoreV1().Pods(b.namespace), time.Now()
	workers, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "app=worker"})
	harness.Must(b.t, err)
	changes, err := pods.Watch(ctx, metav1.ListOptions{LabelSelector: "app=worker", ResourceVersion: workers.ResourceVersion, TimeoutSeconds: new(int64(harness.Patience.Seconds()))})
	harness.Must(b.t, err)
	defer changes.Stop()
	victim, path := workers.Items[0].Name, b.start()
	b.awaitCases(path, 1)
	harness.Must(b.t, pods.Delete(ctx, victim, metav1.DeleteOptions{}))
	for gone, replaced := false, false; !gone || !replaced; {
		event := <-changes.ResultChan()
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			b.t.Fatal("the worker was not replaced")
		}
		gone, replaced = gone || event.Type == watch.Deleted, replaced || pod.Name != victim && ready(pod)
	}
	b.converge(path)
	took := time.Since(began)
	b.remove()
	return took
}

// converge takes a scenario's default: three identical terminal observations, 250 ms apart, within a minute.
func (b bare) converge(path string) {
	ticker, deadline := time.NewTicker(250*time.Millisecond), time.Now().Add(time.Minute)
	defer ticker.Stop()
	for streak := 0; time.Now().Before(deadline); <-ticker.C {
		if streak = either(b.observe(path) == job{Done: 3, Status: "completed"}, streak+1, 0); streak == 3 {
			return
		}
	}
	b.t.Fatal("the job did not converge")
}

// remove waits, so that the next round has the cluster to itself.
func (b bare) remove() {
	harness.Eventually(b.t, "the namespace to go", func() error {
		if err := b.client.CoreV1().Namespaces().Delete(b.t.Context(), b.namespace, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

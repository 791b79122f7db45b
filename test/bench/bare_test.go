//go:build bench && linux

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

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

func deployBare(t *testing.T, kubeconfig, dir, image string) bare {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	config.QPS = -1
	b, ctx := bare{t: t, client: kubernetes.NewForConfigOrDie(config)}, t.Context()
	namespace, err := b.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bare-"}}, metav1.CreateOptions{})
	harness.Must(t, err)
	b.namespace = namespace.Name
	manifests, err := os.ReadFile(filepath.Join(dir, "deploy", "relay.yaml"))
	harness.Must(t, err)
	for text := range strings.SplitSeq(string(manifests)+paymentsService, "\n---\n") {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte("# YAML\n"+text), nil, nil)
		switch o := object.(type) {
		case *appsv1.Deployment:
			o.Spec.Template.Spec.Containers[0].Image = image
			_, err = b.client.AppsV1().Deployments(b.namespace).Create(ctx, o, metav1.CreateOptions{})
		case *corev1.Service:
			_, err = b.client.CoreV1().Services(b.namespace).Create(ctx, o, metav1.CreateOptions{})
		}
		harness.Must(t, err)
	}
	harness.Eventually(t, "relay's three pods", func() error {
		pods, err := b.client.CoreV1().Pods(b.namespace).List(ctx, metav1.ListOptions{})
		if err == nil && (len(pods.Items) < 3 || slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return !ready(&p) })) {
			err = errors.New("not ready")
		}
		return err
	})
	// One job shows that the Services route, which a deploy stage also waits for.
	b.awaitCases(b.start(), 3)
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

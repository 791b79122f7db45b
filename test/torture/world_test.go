//go:build real

package torture

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/scenarios"
	"github.com/shakedown/shakedown/test/harness"
)

// meddler tells our own requests from the harness's in the audit log.
const meddler = "torture"

// A world is a run's cluster, as somebody else with the administrator's key sees it.
type world struct {
	kubernetes.Interface
	cluster   cluster.Cluster
	kube      *kube.Client
	bystander string
}

func clusterOf(t testing.TB, l lane) cluster.Cluster {
	found, _ := filepath.Glob(l.Path("clusters", "native", "*", "kubeconfig"))
	if len(found) != 1 {
		t.Fatalf("want one cluster, got %v", found)
	}
	return cluster.Cluster{Name: filepath.Base(filepath.Dir(found[0])), Kubeconfig: found[0]}
}

func openWorld(r *run) *world {
	w := &world{cluster: clusterOf(r.t, r.lane)}
	config := clustertest.ConfigOf(r.t, w.cluster)
	config.UserAgent, config.QPS = meddler, -1
	var clientErr, kubeErr error
	w.Interface, clientErr = kubernetes.NewForConfig(config)
	w.kube, kubeErr = kube.Connect(w.cluster.Kubeconfig)
	harness.Must(r.t, errors.Join(clientErr, kubeErr))
	return w
}

// must is for a call whose result is wanted: must(call())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		harness.Must(t, err)
		return value
	}
}

// An original is a namespace and its Deployments.
type original struct {
	*corev1.Namespace
	deployments []appsv1.Deployment
}

func (w *world) read(t testing.TB, name string) original {
	return original{
		must(w.CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{}))(t),
		must(w.AppsV1().Deployments(name).List(t.Context(), metav1.ListOptions{}))(t).Items,
	}
}

func copyOf(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations}
}

// copyNamespace keeps every name, label and annotation. Its pods are never scheduled, so they cost nothing.
func (w *world) copyNamespace(t testing.TB, from original, name string) string {
	meta := copyOf(from.ObjectMeta)
	meta.Name = name
	must(w.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}))(t)
	for _, d := range from.deployments {
		d.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/never"}}
		must(w.AppsV1().Deployments(name).Create(t.Context(), &appsv1.Deployment{ObjectMeta: copyOf(d.ObjectMeta), Spec: d.Spec}, metav1.CreateOptions{}))(t)
	}
	return name
}

func (w *world) exists(t testing.TB, namespace string) bool {
	_, err := w.CoreV1().Namespaces().Get(t.Context(), namespace, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		harness.Must(t, err)
	}
	return err == nil
}

// audit lists what the harness has asked of a cluster since a time, in one namespace or in all.
func audit(t testing.TB, c cluster.Cluster, namespace string, since time.Time) []clustertest.Mutation {
	return slices.DeleteFunc(clustertest.Mutations(t, c), func(m clustertest.Mutation) bool {
		elsewhere := namespace != "" && m.ObjectRef.Namespace != namespace && m.ObjectRef.Name != namespace
		return m.User.Username != "admin" || m.UserAgent == meddler || elsewhere || m.StageTimestamp.Before(since)
	})
}

func (w *world) checkBystander(t testing.TB) {
	if touched := audit(t, w.cluster, w.bystander, time.Time{}); len(touched) > 0 || len(w.read(t, w.bystander).deployments) != 3 {
		t.Errorf("the bystander was touched: %+v", touched)
	}
	harness.Must(t, w.CoreV1().Namespaces().Delete(t.Context(), w.bystander, metav1.DeleteOptions{}))
}

// mutations leaves out port-forwards and execs, by which the harness looks.
func (s *scene) mutations() (landed []string, tried int) {
	for _, m := range audit(s, s.run.world.cluster, s.namespace(), s.since) {
		if m.ObjectRef.Subresource == "portforward" || m.ObjectRef.Subresource == "exec" {
			continue
		}
		if tried++; m.ResponseStatus.Code < 300 {
			landed = append(landed, m.Verb+" "+m.ObjectRef.Resource)
		}
	}
	return landed, tried
}

func (s *scene) pods() typedcorev1.PodInterface { return s.run.world.CoreV1().Pods(s.namespace()) }

func (s *scene) deployments() typedappsv1.DeploymentInterface {
	return s.run.world.AppsV1().Deployments(s.namespace())
}

func (s *scene) storeHas(replicas int32) {
	if got := *must(s.deployments().Get(s.Context(), "store", metav1.GetOptions{}))(s).Spec.Replicas; got != replicas {
		s.Errorf("want %d replicas of the store, got %d", replicas, got)
	}
}

func storeIsBack(s *scene) { s.storeHas(1) }

// pod is a Deployment's oldest.
func (s *scene) pod(deployment string) kube.Pod {
	pods := s.view.Pods(scenarios.Workload{Kind: "Deployment", Name: deployment})
	if len(pods) == 0 {
		s.Fatalf("%s has no pod", deployment)
	}
	return pods[0]
}

func (s *scene) until(what string, holds func() bool) { until(s, what, holds) }

func until(t testing.TB, what string, holds func() bool) {
	harness.Eventually(t, what, func() error {
		if !holds() {
			return errors.New("not yet")
		}
		return nil
	})
}

// ask sends a request to one of relay's pods.
func (s *scene) ask(deployment, path string) string {
	return string(must(s.pods().ProxyGet("http", s.pod(deployment).Name, "8080", path, nil).DoRaw(s.Context()))(s))
}

func (s *scene) deleteAtOnce(pod kube.Pod) {
	harness.Must(s, s.pods().Delete(s.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
}

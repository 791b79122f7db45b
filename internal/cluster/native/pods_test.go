//go:build real

package native_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// web describes a pod that serves its namespace's name on port 80, and creates its Service.
func web(t *testing.T, namespace string) (*corev1.Pod, *corev1.Service) {
	t.Helper()
	service, err := clustertest.Client(t).CoreV1().Services(namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	must(t, err)
	script := fmt.Sprintf("printf %s >/tmp/index.html; httpd -h /tmp; echo serving; exec sleep 86400", namespace)
	return clustertest.Pod(namespace, "web", clustertest.Busybox(t), "sh", "-c", script), service
}

func reaches(t *testing.T, from *corev1.Pod, address, want string) {
	t.Helper()
	clustertest.Eventually(t, from.Name+" to reach "+address, func() error {
		got, err := clustertest.Exec(t, clustertest.Config(t), from, `printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 2 `+address+" 80")
		if err == nil && !strings.HasSuffix(got, want) {
			return fmt.Errorf("got %q", got)
		}
		return err
	})
}

func TestPodsReachOnlyTheirNamespace(t *testing.T) {
	t.Parallel()
	home, away := clustertest.Namespace(t), clustertest.Namespace(t)
	near, nearService := web(t, home)
	far, farService := web(t, away)
	client := clustertest.Pod(home, "client", clustertest.Busybox(t))
	clustertest.Start(t, clustertest.Client(t), near, far, client)

	reaches(t, client, near.Status.PodIP, home)
	reaches(t, client, nearService.Spec.ClusterIP, home)
	// These also show that what is blocked below is up.
	reaches(t, near, nearService.Spec.ClusterIP, home)
	reaches(t, far, farService.Spec.ClusterIP, away)

	node := client.Status.HostIP
	for name, c := range map[string]struct {
		from    *corev1.Pod
		address string
		open    bool
	}{
		"the API":                     {client, "$KUBERNETES_SERVICE_HOST 443", true},
		"DNS":                         {client, node + " 53", true},
		"another namespace's pod":     {client, far.Status.PodIP + " 80", false},
		"the same, the other way":     {far, near.Status.PodIP + " 80", false},
		"another namespace's Service": {client, farService.Spec.ClusterIP + " 80", false},
		"etcd":                        {client, node + " 2379", false},
		"the kubelet":                 {client, node + " 10250", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, err := clustertest.Exec(t, clustertest.Config(t), c.from, "nc -w 2 "+c.address+" -e true && echo true || echo false")
			must(t, err)
			if strings.TrimSpace(got) != fmt.Sprint(c.open) {
				t.Errorf("open: want %t, got %s", c.open, got)
			}
		})
	}
}

func TestDNSLogsAndPortForward(t *testing.T) {
	t.Parallel()
	namespace, client, config := clustertest.Namespace(t), clustertest.Client(t), clustertest.Config(t)
	pod, service := web(t, namespace)
	clustertest.Start(t, client, pod)
	reaches(t, pod, pod.Status.PodIP, namespace)

	answer, err := clustertest.Exec(t, config, pod, "nslookup -type=a web."+namespace+".svc.cluster.local")
	if err != nil || !strings.Contains(answer, service.Spec.ClusterIP) {
		t.Errorf("look up the Service: %q, %v", answer, err)
	}
	if answer, _ := clustertest.Exec(t, config, pod, "nslookup -type=a outside.invalid"); !strings.Contains(answer, "NXDOMAIN") {
		t.Errorf("look up an outside name: %q", answer)
	}
	logs, err := client.CoreV1().Pods(namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
	if err != nil || string(logs) != "serving\n" {
		t.Errorf("logs: %q, %v", logs, err)
	}

	transport, upgrader, err := spdy.RoundTripperFor(config)
	must(t, err)
	url := client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.New(spdy.NewDialer(upgrader, &http.Client{Transport: transport}, "POST", url), []string{":80"}, t.Context().Done(), ready, nil, nil)
	must(t, err)
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
	case err := <-failed:
		t.Fatal(err)
	}
	ports, err := forwarder.GetPorts()
	must(t, err)
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/", ports[0].Local))
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); string(body) != namespace {
		t.Errorf("through the forwarded port: got %q", body)
	}
}

func TestVolumeIsWritableByAnyUserAndReclaimed(t *testing.T) {
	t.Parallel()
	namespace, client := clustertest.Namespace(t), clustertest.Client(t)
	claims := client.CoreV1().PersistentVolumeClaims(namespace)
	claim, err := claims.Create(t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		},
	}, metav1.CreateOptions{})
	must(t, err)
	changes, err := claims.Watch(t.Context(), metav1.ListOptions{ResourceVersion: claim.ResourceVersion, TimeoutSeconds: new(int64(300))})
	must(t, err)
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if now := change.Object.(*corev1.PersistentVolumeClaim); now.Spec.VolumeName != "" {
			if now.Status.Phase != corev1.ClaimBound {
				t.Errorf("the claim had its volume while it was %s, which can stall a pod", now.Status.Phase)
			}
			break
		}
	}
	pod := clustertest.Pod(namespace, "writer", clustertest.Busybox(t))
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1234))}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	clustertest.Start(t, client, pod)
	_, err = clustertest.Exec(t, clustertest.Config(t), pod, "touch /data/kept")
	must(t, err)
	dir := filepath.Join(filepath.Dir(clustertest.Cluster(t).Kubeconfig), "volumes", "pvc-"+string(claim.UID))
	_, err = os.Stat(filepath.Join(dir, "kept"))
	must(t, err)

	must(t, client.CoreV1().Pods(namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	must(t, claims.Delete(t.Context(), claim.Name, metav1.DeleteOptions{}))
	clustertest.Eventually(t, "the volume to go", func() error {
		if _, err := os.Stat(dir); !os.IsNotExist(err) {
			return errors.New("its directory is still there")
		}
		return nil
	})
}

func TestLargeRequestsFitAndLimitsHold(t *testing.T) {
	t.Parallel()
	namespace, client := clustertest.Namespace(t), clustertest.Client(t)
	large := clustertest.Pod(namespace, "large", clustertest.Busybox(t))
	large.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
		"cpu": resource.MustParse("64"), "memory": resource.MustParse("256Gi"), "ephemeral-storage": resource.MustParse("10Mi"),
	}
	// The pause leaves containerd time to watch the cgroup, or it would miss the kill.
	hog := clustertest.Pod(namespace, "hog", clustertest.Busybox(t), "sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done; exec dd if=/dev/zero of=/dev/null bs=256M")
	hog.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("32Mi")}
	clustertest.Start(t, client, large, hog)
	_, _ = clustertest.Exec(t, clustertest.Config(t), hog, "touch /tmp/go") // it may die with the container
	clustertest.Eventually(t, "an OOM kill and a restart", func() error {
		got, err := client.CoreV1().Pods(namespace).Get(t.Context(), hog.Name, metav1.GetOptions{})
		must(t, err)
		status := got.Status.ContainerStatuses[0]
		if last := status.LastTerminationState.Terminated; last == nil || last.ExitCode != 137 || status.State.Running == nil {
			return fmt.Errorf("got %v", &status)
		}
		return nil
	})
}

func TestPodSecurityIsEnforcedAndAudited(t *testing.T) {
	t.Parallel()
	namespace, client := clustertest.Namespace(t), clustertest.Client(t)
	label := []byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}`)
	_, err := client.CoreV1().Namespaces().Patch(t.Context(), namespace, types.MergePatchType, label, metav1.PatchOptions{})
	must(t, err)
	pod := clustertest.Pod(namespace, "intruder", clustertest.Busybox(t))
	pod.Spec.HostNetwork = true
	clustertest.Eventually(t, "a refusal", func() error {
		_, err := client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "PodSecurity") {
			return errors.Join(errors.New("not refused by Pod Security"), err)
		}
		return nil
	})
	clustertest.Eventually(t, "the audit log", func() error {
		if !slices.ContainsFunc(clustertest.Mutations(t, clustertest.Cluster(t)), func(m clustertest.Mutation) bool {
			return m.Verb == "create" && m.User.Username == "admin" && m.ObjectRef.Namespace == namespace && m.ResponseStatus.Code == http.StatusForbidden
		}) {
			return errors.New("the refusal is not in it")
		}
		return nil
	})
}

func TestAPIIsOnLoopbackAndNeedsACertificate(t *testing.T) {
	t.Parallel()
	config := clustertest.Config(t)
	if !strings.HasPrefix(config.Host, "https://127.0.0.1:") {
		t.Errorf("the API is at %s", config.Host)
	}
	if _, err := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(config)).Discovery().ServerVersion(); !apierrors.IsUnauthorized(err) {
		t.Errorf("with no certificate: %v", err)
	}
	info, err := os.Stat(clustertest.Cluster(t).Kubeconfig)
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the kubeconfig has mode %v", info.Mode())
	}
}

func TestImportChecksItsResult(t *testing.T) {
	t.Parallel()
	provider, name := clustertest.Provider(t), clustertest.Cluster(t).Name
	image := clustertest.BusyboxTarball(t, "short:1")
	clustertest.Import(t, image)
	pod := clustertest.Pod(clustertest.Namespace(t), "short", image)
	clustertest.Start(t, clustertest.Client(t), pod)
	if got := pod.Status.ContainerStatuses[0].ImageID; got != image.ID {
		t.Errorf("the kubelet reports %s, want %s", got, image.ID)
	}
	// An image that is there is not read again.
	clustertest.Import(t, cluster.Image{Reference: image.Reference, ID: image.ID, Tarball: "/missing"})

	for want, wrong := range map[string]cluster.Image{
		"want ID":               {Reference: image.Reference, ID: "sha256:" + strings.Repeat("0", 64), Tarball: image.Tarball},
		"no image of that name": {Reference: "other:1", ID: image.ID, Tarball: image.Tarball},
		"no such file":          {Reference: "other:1", ID: image.ID, Tarball: "/missing"},
	} {
		if err := provider.Import(t.Context(), name, []cluster.Image{wrong}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestFilesDoNotCountAsMemory(t *testing.T) {
	t.Parallel()
	writesPastItsLimit(t, clustertest.Config(t), clustertest.Pod(clustertest.Namespace(t), "writer", clustertest.Busybox(t)))
}

func writesPastItsLimit(t *testing.T, config *rest.Config, pod *corev1.Pod) {
	t.Helper()
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("32Mi")}
	clustertest.Start(t, kubernetes.NewForConfigOrDie(config), pod)
	size, err := clustertest.Exec(t, config, pod, "for n in $(seq 16); do dd if=/dev/zero of=/tmp/$n bs=1M count=4 conv=fsync || exit; done; cat /tmp/* | wc -c")
	if err != nil || strings.TrimSpace(size) != fmt.Sprint(64<<20) {
		t.Errorf("wrote %q bytes: %v", size, err)
	}
}

func TestAWatchNeedsNoResourceVersion(t *testing.T) {
	t.Parallel()
	namespace, core := clustertest.Namespace(t), clustertest.Client(t).CoreV1()
	_, err := core.LimitRanges(namespace).Create(t.Context(), &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "quiet"}}, metav1.CreateOptions{})
	must(t, err)
	// A change to another kind moves etcd's revision past the cache of this one.
	_, err = core.Secrets(namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "later"}}, metav1.CreateOptions{})
	must(t, err)
	changes, err := core.LimitRanges(namespace).Watch(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(60))})
	must(t, err)
	defer changes.Stop()
	if first := <-changes.ResultChan(); first.Type != watch.Added {
		t.Errorf("want the existing object, got %+v", first)
	}
}

func TestAPrivilegedPodCanChangeTheNode(t *testing.T) {
	t.Parallel()
	pod := clustertest.Pod(clustertest.Namespace(t), "agent", clustertest.Busybox(t))
	pod.Spec.HostNetwork, pod.Spec.HostPID = true, true
	main := &pod.Spec.Containers[0]
	main.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	for name, path := range map[string]string{"cni": "/run/node/cni", "bin": "/run/node/bin", "cgroup": "/sys/fs/cgroup"} {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/node/" + name})
	}
	clustertest.Start(t, clustertest.Client(t), pod)
	_, err := clustertest.Exec(t, clustertest.Config(t), pod, `set -e
		pidof kubelet; ip link show node0
		for dir in /node/cni /node/bin $(find /node/cgroup -maxdepth 2 -name kubepods); do mkdir $dir/trial; rmdir $dir/trial; done
		echo $dir | grep kubepods`)
	must(t, err)
}

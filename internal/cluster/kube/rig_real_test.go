//go:build real

package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// This needs a cluster of its own: a node that has never had the plugin, and then a rig that nobody else uses.
func TestTheRigsLife(t *testing.T) {
	t.Parallel()
	connect(t)
	ctx, provider, name := t.Context(), clustertest.Provider(t), unique("rig")
	t.Cleanup(func() { check(t, provider.Delete(context.Background(), name)) })
	c, peer := must(provider.Create(ctx, name))(t), peerImage(t)
	check(t, provider.Import(ctx, name, []cluster.Image{testImages.rig, clustertest.BusyboxTarball(t, testImages.busybox.Reference), peer}))
	client := must(Connect(c.Kubeconfig))(t)
	start := func(cni cluster.CNI) error {
		return client.StartRig(ctx, RigSetup{Image: testImages.rig, CNI: cni, Owner: testOwner, Log: t.Output()})
	}

	decoy := c.CNI.Config + "/unread"
	makeDecoy(t, c, decoy)
	expect(t, start(cluster.CNI{Bin: decoy, Config: decoy + "/empty"}), verdict.ClusterUnhealthy, "the rig cannot start on the node")
	expect(t, start(cluster.CNI{Bin: decoy, Config: decoy}), verdict.ClusterUnhealthy, "the rig does not fence and intercept")
	expect(t, start(cluster.CNI{Bin: decoy, Config: c.CNI.Config}), verdict.ClusterUnhealthy, "")
	check(t, start(c.CNI))
	testNothingOutlivesANamespace(t, client, peer)
}

// makeDecoy makes a directory on the node, with a network that the runtime does not read.
func makeDecoy(t *testing.T, c cluster.Cluster, dir string) {
	client := must(Connect(c.Kubeconfig))(t)
	pod := clustertest.Pod(metav1.NamespaceSystem, "decoy", testImages.busybox, "sh", "-c", `mkdir /decoy/empty && echo '{"plugins": []}' > /decoy/a.conflist`)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "decoy", MountPath: "/decoy"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "decoy", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: dir, Type: new(corev1.HostPathDirectoryOrCreate)},
	}}}
	pods := client.core.Pods(pod.Namespace)
	clustertest.Eventually(t, "the decoy", func() error {
		got, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		if err != nil {
			got, err = pods.Create(t.Context(), pod, metav1.CreateOptions{})
		}
		if err == nil && got.Status.Phase != corev1.PodSucceeded {
			err = fmt.Errorf("it is %v", &got.Status)
		}
		return err
	})
}

// tied matches the frames of a goroutine that works for one pod or one namespace.
var tied = regexp.MustCompile(`internal/rig/(tap|proxy|witness|container|sender)\.|server\.\(\*(pod|namespace)\)|nfqueue|netlink|miekg`)

func testNothingOutlivesANamespace(t *testing.T, client *Client, peer cluster.Image) {
	ctx := t.Context()
	var pod Pod
	clustertest.Eventually(t, "the rig's status", func() (err error) {
		if pod, err = client.RigPod(ctx); err == nil && !pod.Ready() {
			err = errors.New("it is not ready")
		}
		return err
	})
	process := clustertest.Process(t, pod.Pod)
	descriptors := func() int { return len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", process.Pid)))(t)) }
	before := descriptors()

	d := peers(t, peer)
	d.Plan.Project.Witnesses = map[string]scenarios.Witness{"payments": {Identity: "path", Port: 8080}}
	n := openIn(t, client)
	// The subtest closes its connections to the controls as it ends.
	t.Run("use", func(t *testing.T) {
		deployTo(t, n, d)
		must(rigOf(t, n, d).Status(ctx))(t)
		for _, kind := range []string{"refusal", "callee resets", "caller resets", "websocket", "datagram"} {
			call(t, n, "a", kind, "b")
		}
		equal(t, "the witness", "connected", call(t, n, "a", "dial", "payments:8080"))
		equal(t, "a connection that is left open", "left", call(t, n, "a", "leave", "b"))
		if during := descriptors(); during < before+10 {
			t.Fatalf("%d descriptors became %d, so they are not the rig's", before, during)
		}
	})
	check(t, client.Delete(ctx, n.Ref()))
	check(t, client.AwaitGone(ctx, n.Ref(), 3*time.Minute))
	forgotten := rigOf(t, n, d)
	clustertest.Eventually(t, "the rig to forget the namespace", func() error {
		_, err := forgotten.Status(ctx)
		if _, found := verdict.AsFinding(err); found {
			return nil
		}
		return errors.Join(errors.New("it still answers for it"), err)
	})
	forgotten.Close()
	clustertest.Eventually(t, "the rig's descriptors", func() error {
		if now := descriptors(); now > before {
			return fmt.Errorf("%d became %d", before, now)
		}
		return nil
	})

	// A Go program lists its goroutines as it quits.
	check(t, process.Signal(syscall.SIGQUIT))
	var dump []byte
	clustertest.Eventually(t, "the rig's goroutines", func() (err error) {
		dump, err = client.core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Previous: true}).DoRaw(ctx)
		if err == nil && !strings.Contains(string(dump), "serveControls") {
			err = fmt.Errorf("the log has only %q", dump)
		}
		return err
	})
	for goroutine := range strings.SplitSeq(string(dump), "\n\n") {
		if tied.MatchString(goroutine) {
			t.Errorf("a goroutine outlived its namespace:\n%s", goroutine)
		}
	}
}

//go:build real

package kube

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

var stateful = scenarios.Workload{Kind: "StatefulSet", Name: "worker"}

// replace deletes the only pod, and waits for another of the same name.
func replace(t *testing.T, n *Namespace) {
	t.Helper()
	old := n.Pods(stateful)[0]
	check(t, n.pods().Delete(t.Context(), old.Name, metav1.DeleteOptions{}))
	waitFor(t, n, func() bool { pod, found := n.Pod(old.Name); return found && pod.UID != old.UID && pod.Ready() })
}

func TestWrongTargets(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := candidate(t, workloadOf("StatefulSet", "readinessProbe: {exec: {command: [test, '!', -e, /tmp/sick]}, periodSeconds: 1, timeoutSeconds: 60, failureThreshold: 1}", ""))
	n := deploy(t, d)
	patchImage := func(pod, container, image string) {
		patch := `{"spec": {"containers": [{"name": "` + container + `", "image": "` + image + `"}]}}`
		must(n.pods().Patch(ctx, pod, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}))(t)
	}
	identity := must(n.Preflight(ctx, d))(t)
	check(t, n.Revalidate(ctx, identity))

	shell(t, n, "worker-0", "touch /tmp/sick")
	waitFor(t, n, func() bool { return n.Ready(stateful) == 0 })
	expect(t, n.Revalidate(ctx, identity), verdict.UnhealthyBeforeFault, "0 of 1 pods ready")

	replace(t, n)
	expect(t, n.Revalidate(ctx, identity), verdict.TargetChanged, "pod/worker-0: it was deleted or replaced")

	identity = must(n.Preflight(ctx, d))(t)
	patchImage("worker-0", "main", testImages.other.Reference)
	expect(t, n.Revalidate(ctx, identity), verdict.TargetChanged, "the image of container main")
	waitFor(t, n, func() bool { c, _ := n.Pods(stateful)[0].Container(""); return c.ImageID == testImages.other.ID })
	_, err := n.Preflight(ctx, d)
	expect(t, err, verdict.TargetChanged, "want "+testImages.busybox.ID+", got "+testImages.other.ID)
}

func TestRestartsSurviveDeletionAndACrash(t *testing.T) {
	t.Parallel()
	d := candidate(t, workloadOf("StatefulSet", `resources: {limits: {memory: 24Mi}},
		command: [sh, -c, "trap exit TERM; until test -e /tmp/grow; do sleep 0.1; done; sleep 1; exec tail /dev/zero"]`, ""))
	n := deploy(t, d)
	controls := rigOf(t, n, d)
	must(controls.Status(t.Context()))(t) // on cgroup v1 the rig watches a container from its first look
	var stored History
	check(t, json.Unmarshal(must(json.Marshal(n.History()))(t), &stored))

	victim, _ := n.Pods(stateful)[0].Container("")
	shell(t, n, "worker-0", "touch /tmp/grow")
	waitFor(t, n, func() bool { _, ended := n.Exit(victim.ContainerID); return ended })
	exit, _ := n.Exit(victim.ContainerID)
	equal(t, "exit code", 137, exit.Code)
	replace(t, n)
	want, kills := Tally{Restarts: 1, OOMKills: 1}, must(controls.Status(t.Context()))(t).OOMKills
	equal(t, "after the deletion", want, n.Tally(stateful, kills))

	resumed := must(n.client.Open(t.Context(), n.Ref(), stored))(t)
	defer resumed.Close()
	equal(t, "after the crash", want, resumed.Tally(stateful, kills))
	equal(t, "gaps and ready pods", []int{0, 1}, []int{resumed.History().Gaps, resumed.Ready(stateful)})
}

func TestOwnership(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), open(t)
	client, ref := n.client, n.Ref()
	identity := must(client.Identify(ctx))(t)
	if identity.UID != ref.ClusterUID || !strings.HasPrefix(identity.Version, "v1.") {
		t.Errorf("the cluster is %v", identity)
	}
	equal(t, "created again", ref, must(client.Create(ctx, ref.Name, testOwner, ""))(t))
	equal(t, "listed", true, slices.Contains(must(client.List(ctx, testOwner.Installation))(t), ref))
	equal(t, "listed for another installation", nil, must(client.List(ctx, unique("other")))(t))

	bystander := clustertest.Namespace(t)
	_, err := client.Create(ctx, bystander, testOwner, "")
	expect(t, err, verdict.TargetChanged, "another owner")
	for words, spoil := range map[string]func(*Ref){
		"another cluster":          func(r *Ref) { r.ClusterUID = "other" },
		"made again":               func(r *Ref) { r.UID = "other" },
		"another owner":            func(r *Ref) { r.Owner.Run = "2" },
		bystander + ": its labels": func(r *Ref) { r.Name, r.UID = bystander, "" },
	} {
		wrong := ref
		spoil(&wrong)
		expect(t, client.Delete(ctx, wrong), verdict.TargetChanged, words)
		_, err := client.Open(ctx, wrong, History{})
		expect(t, err, verdict.TargetChanged, "")
	}
	if client.Delete(ctx, Ref{ClusterUID: ref.ClusterUID, Name: bystander}) == nil {
		t.Error("an empty owner was taken to own a namespace with no labels")
	}
	check(t, n.Verify(ctx))
	equal(t, "the bystander", corev1.NamespaceActive, must(client.core.Namespaces().Get(ctx, bystander, metav1.GetOptions{}))(t).Status.Phase)
}

func TestTeardown(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := candidate(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, finalizers: [example.com/hold]}}")
	n := deploy(t, d)
	client, ref, identity := n.client, n.Ref(), must(n.Preflight(ctx, d))(t)
	check(t, client.Delete(ctx, ref))
	check(t, client.Delete(ctx, ref))
	expect(t, client.AwaitGone(ctx, ref, time.Second), verdict.TeardownIncomplete, "configmap/stuck has the finalizer example.com/hold")

	must(client.core.ConfigMaps(ref.Name).Patch(ctx, "stuck", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{}))(t)
	check(t, client.AwaitGone(ctx, ref, 3*time.Minute))
	check(t, client.Delete(ctx, ref))

	successor := must(client.Create(ctx, ref.Name, testOwner, ""))(t)
	expect(t, n.Revalidate(ctx, identity), verdict.TargetChanged, "made again")
	expect(t, client.Delete(ctx, ref), verdict.TargetChanged, "made again")
	check(t, client.Delete(ctx, successor))
}

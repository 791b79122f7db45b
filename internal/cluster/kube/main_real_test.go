//go:build real

package kube

import (
	"context"
	"crypto/rand"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var (
	testImages struct {
		sync.Once
		rig, busybox, other cluster.Image
	}
	testOwner = Owner{Installation: unique("test"), Run: "1"}
)

func unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

func connect(t *testing.T) *Client {
	t.Helper()
	testImages.Do(func() {
		testImages.rig = must(image.Rig(t.Context(), runtime.GOARCH))(t).Image
		testImages.busybox, testImages.other = clustertest.Busybox(t), clustertest.BusyboxTarball(t, "shakedown.local/busybox:other")
		clustertest.Import(t, testImages.rig, testImages.other)
		c := clustertest.Cluster(t)
		check(t, must(Connect(c.Kubeconfig))(t).StartRig(t.Context(), RigSetup{Image: testImages.rig, CNI: c.CNI, Owner: testOwner, Log: t.Output()}))
	})
	return must(Connect(clustertest.Cluster(t).Kubeconfig))(t)
}

func open(t *testing.T) *Namespace {
	t.Helper()
	return openIn(t, connect(t))
}

func openIn(t *testing.T, client *Client) *Namespace {
	t.Helper()
	ref := must(client.Create(t.Context(), unique("kube"), testOwner, ""))(t)
	t.Cleanup(func() { _ = client.Delete(context.Background(), ref) }) // the test may have spoilt the ownership
	n := must(client.Open(t.Context(), ref, History{}))(t)
	t.Cleanup(n.Close)
	return n
}

func candidate(t *testing.T, documents string) Deployment {
	t.Helper()
	connect(t)
	d := Deployment{RigToken: rig.NewToken(), Plan: manifest.Instrumentation{
		Images: map[string]cluster.Image{"busybox": testImages.busybox},
	}}
	for document := range strings.SplitSeq(documents, "\n---\n") {
		u := &unstructured.Unstructured{}
		check(t, yaml.Unmarshal([]byte(document), u))
		d.Objects = append(d.Objects, manifest.Object{Unstructured: u, File: "app.yaml"})
	}
	return d
}

// rigOf is the rig's client for a candidate in a namespace.
func rigOf(t *testing.T, n *Namespace, d Deployment) *rig.Client {
	t.Helper()
	client := rig.NewClient(n.client.DialRig, rig.Credentials{Instance: must(n.client.AwaitRig(t.Context()))(t), Namespace: n.ref.UID, Token: d.RigToken})
	t.Cleanup(client.Close)
	return client
}

func attempt(t *testing.T, n *Namespace, d Deployment) verdict.Findings {
	t.Helper()
	d.Rig = rigOf(t, n, d)
	return must(n.Deploy(t.Context(), d))(t)
}

func deploy(t *testing.T, d Deployment) *Namespace {
	t.Helper()
	return deployTo(t, open(t), d)
}

func deployTo(t *testing.T, n *Namespace, d Deployment) *Namespace {
	t.Helper()
	if findings := attempt(t, n, d); len(findings) > 0 {
		logs, _ := n.Logs(t.Context())
		t.Log(podlog.Merge(logs))
		t.Fatal(findings)
	}
	return n
}

// workloadOf is a workload named worker, with one container.
func workloadOf(kind, container, pod string) string {
	return `{apiVersion: apps/v1, kind: ` + kind + `, metadata: {name: worker}, spec: {selector: {matchLabels: {app: worker}}, template: {
		metadata: {labels: {app: worker}}, spec: {containers: [{name: main, image: busybox, ` + container + `}], ` + pod + `}}}}`
}

func waitFor(t *testing.T, n *Namespace, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	check(t, n.WaitFor(ctx, condition))
}

func shell(t *testing.T, n *Namespace, pod, script string) string {
	t.Helper()
	output := must(n.Exec(t.Context(), pod, "", []string{"sh", "-c", script}, nil))(t)
	if output.ExitCode != 0 {
		t.Fatalf("%s: exit code %d: %s", script, output.ExitCode, output.Stderr)
	}
	return strings.TrimSpace(string(output.Stdout))
}

func expect(t *testing.T, err error, code verdict.Code, words string) {
	t.Helper()
	if finding, _ := verdict.AsFinding(err); finding.Code != code || !strings.Contains(finding.Sentence(), words) {
		t.Errorf("want %s with %q, got %v", code, words, err)
	}
}

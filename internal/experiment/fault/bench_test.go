//go:build real

package fault

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var (
	app   = scenarios.Workload{Kind: "Deployment", Name: "app"}
	owner = kube.Owner{Installation: "test", Run: "test"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, what string, err error, code verdict.Code) {
	t.Helper()
	if finding, _ := verdict.AsFinding(err); finding.Code != code || code == "" && err != nil {
		t.Fatalf("%s: want code %q, got %v", what, code, err)
	}
}

// candidate starts the rig, and builds an image that has no shell.
func candidate(t *testing.T) kube.Deployment {
	program := filepath.Join(t.TempDir(), "app")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/app").CombinedOutput(); err != nil {
		t.Fatalf("build the application: %v\n%s", err, output)
	}
	appBinary, err := os.ReadFile(program)
	must(t, err)
	appImage, err := image.FromBinary("app", "/app", appBinary, runtime.GOARCH)
	must(t, err)
	rigImage, err := image.Rig(t.Context(), runtime.GOARCH)
	must(t, err)
	clustertest.Import(t, appImage.Image, rigImage.Image)
	must(t, connect(t).StartRig(t.Context(), kube.RigSetup{Image: rigImage.Image, CNI: clustertest.Cluster(t).CNI, Owner: owner, Log: t.Output()}))

	d := kube.Deployment{Plan: manifest.Instrumentation{
		Project: scenarios.Project{
			Witnesses: map[string]scenarios.Witness{
				"target": {Port: 80, Identity: "path", Respond: scenarios.Response{JSON: new(field.Int(42))}},
				"hooks":  {Port: 80, Identity: "path", Callbacks: []scenarios.Callback{{URL: "http://app:8080/hook"}}},
			},
			Links: map[string]scenarios.Link{"target": {From: []scenarios.Workload{app}, To: scenarios.Address{Host: "target", Port: 80}}},
		},
		Images: map[string]cluster.Image{"app": appImage.Image},
	}}
	d.Objects = objects(t, "testdata/app.yaml")
	return d
}

func objects(t *testing.T, file string) (all []manifest.Object) {
	text, err := os.ReadFile(file)
	must(t, err)
	for document := range strings.SplitSeq(string(text), "---\n") {
		object := new(unstructured.Unstructured)
		must(t, yaml.Unmarshal([]byte(document), object))
		all = append(all, manifest.Object{Unstructured: object, File: file})
	}
	return all
}

// A bench is the application in a namespace of its own.
type bench struct {
	*testing.T
	Env
	ctx        context.Context
	ref        kube.Ref
	deployment kube.Deployment
	client     *kube.Client
}

var serial atomic.Int64

// sideBySide is not held to the number of CPUs, since these tests mostly wait for the kubelet.
func sideBySide(t *testing.T, d kube.Deployment, tests map[string]func(*bench)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(deploy(t, d)) }) })
	}
	all.Wait()
}

func connect(t *testing.T) *kube.Client {
	client, err := kube.Connect(clustertest.Cluster(t).Kubeconfig)
	must(t, err)
	return client
}

func deploy(t *testing.T, d kube.Deployment) *bench {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	b := &bench{T: t, ctx: ctx, deployment: d, client: connect(t)}
	var err error
	b.ref, err = b.client.Create(ctx, "fault-"+strings.ToLower(rand.Text()[:8]), owner, "")
	must(t, err)
	t.Cleanup(func() { must(t, b.client.Delete(context.Background(), b.ref)) })
	instance, err := b.client.AwaitRig(ctx)
	must(t, err)
	b.deployment.RigToken = rig.NewToken()
	b.Env = Env{Namespace: b.open(), Rig: b.rigClient(instance), Run: b.run}
	b.deployment.Rig = b.Rig
	b.apply()
	b.settle()
	return b
}

func (b *bench) apply(more ...manifest.Object) {
	b.deployment.Objects = slices.Concat(b.deployment.Objects, more)
	b.Candidate, b.Objects = b.deployment.Plan, b.deployment.Objects
	if findings, err := b.Namespace.Deploy(b.ctx, b.deployment); err != nil || len(findings) > 0 {
		b.Fatalf("deploy: %v %v", findings, err)
	}
}

func (b *bench) open() *kube.Namespace {
	namespace, err := connect(b.T).Open(b.ctx, b.ref, kube.History{})
	must(b.T, err)
	b.Cleanup(namespace.Close)
	return namespace
}

func (b *bench) rigClient(instance string) *rig.Client {
	client := rig.NewClient(b.client.DialRig, rig.Credentials{Instance: instance, Namespace: b.ref.UID, Token: b.deployment.RigToken})
	b.Cleanup(client.Close)
	return client
}

func (b *bench) run(_ context.Context, probes []scenarios.Probe) error {
	_, err := b.get(probes[0].HTTP.URL, time.Minute)
	return err
}

// elsewhere is what `shakedown recover` has: new connections, no history, and the plan from the journal.
func (b *bench) elsewhere(p Plan) (Env, Plan) {
	text, err := json.Marshal(p)
	must(b.T, err)
	var read Plan
	must(b.T, json.Unmarshal(text, &read))
	return Env{Namespace: b.open(), Rig: b.rigClient(b.Rig.Instance()), Run: b.run}, read
}

func (b *bench) get(url string, within time.Duration) (string, error) {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return b.Rig.Dial(ctx, address) }
	client := http.Client{Timeout: within, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	answer, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = answer.Body.Close() }()
	text, err := io.ReadAll(answer.Body)
	return string(text), err
}

func (b *bench) pod() kube.Pod { return b.Namespace.Pods(app)[0] }

func urlOf(pod kube.Pod, path string) string { return "http://" + pod.Status.PodIP + ":8080" + path }

// expect asks the oldest pod.
func (b *bench) expect(path, want string) {
	b.Helper()
	b.expectAt(urlOf(b.pod(), path), want)
}

func (b *bench) expectAt(url, want string) {
	b.Helper()
	if got, err := b.get(url, time.Minute); err != nil || got != want {
		b.Fatalf("%s: want %q, got %q, %v", url, want, got, err)
	}
}

// expectSilence asks a process that should be stopped.
func (b *bench) expectSilence(url string) {
	b.Helper()
	if _, err := b.get(url, time.Second); !errors.Is(err, context.DeadlineExceeded) {
		b.Fatalf("want no answer from a stopped process, got %v", err)
	}
}

// ask reaches the oldest pod from the node, and so needs no rig.
func (b *bench) ask(path string) string {
	b.Helper()
	text, err := b.pods().ProxyGet("http", b.pod().Name, "8080", path, nil).DoRaw(b.ctx)
	must(b.T, err)
	return string(text)
}

// settle waits for one pod that answers behind its Service.
func (b *bench) settle() {
	b.Helper()
	must(b.T, b.Namespace.WaitFor(b.ctx, func() bool { return len(b.Namespace.Pods(app)) == 1 && b.Namespace.Ready(app) == 1 }))
	clustertest.Eventually(b.T, "the application", func() error {
		_, err := b.get("http://app:8080/lamp", 2*time.Second)
		return err
	})
}

// whole shows, without the fault's own word, that nothing is broken.
func (b *bench) whole() {
	b.Helper()
	b.settle()
	b.expect("/call", "42")
	b.expect("/lamp", "0")
	b.expect("/colour", "blue")
	b.expect("/resolve?app", "true")
}

func (b *bench) until(what string, holds func() bool) {
	b.Helper()
	clustertest.Eventually(b.T, what, func() error {
		if !holds() {
			return errors.New("not yet")
		}
		return nil
	})
}

func (b *bench) containerID() string {
	status, _ := b.pod().Container("")
	return status.ContainerID
}

// restartContainer has the application exit by itself.
func (b *bench) restartContainer() {
	before := b.containerID()
	_, _ = b.get(urlOf(b.pod(), "/exit"), time.Minute)
	must(b.T, b.Namespace.WaitFor(b.ctx, func() bool { return b.containerID() != before }))
	b.settle()
}

func (b *bench) replacePods() {
	for _, old := range b.Namespace.Pods(app) {
		must(b.T, b.pods().Delete(b.ctx, old.Name, metav1.DeleteOptions{}))
		must(b.T, b.Namespace.WaitFor(b.ctx, func() bool {
			_, there := b.Namespace.Pod(old.Name)
			return !there
		}))
	}
}

func (b *bench) prepare(spec scenarios.Fault) Plan {
	b.Helper()
	p, err := Prepare(b.ctx, b.Env, spec, fmt.Sprintf("fault/%d", serial.Add(1)), Choice{})
	must(b.T, err)
	must(b.T, Revalidate(b.ctx, b.Env, p))
	return p
}

func (b *bench) inject(spec scenarios.Fault) Plan {
	b.Helper()
	p := b.prepare(spec)
	must(b.T, Inject(b.ctx, b.Env, p))
	return p
}

type step func(context.Context, Env, Plan) (evidence.Proof, error)

// prove runs Confirm or Restore, which must give the code, or none.
func (b *bench) prove(what string, do step, p Plan, code verdict.Code) evidence.Proof {
	b.Helper()
	proof, err := do(b.ctx, b.Env, p)
	wantCode(b.T, what, err, code)
	b.Logf("%s: %s %v", what, proof.Summary, proof.Facts)
	return proof
}

// runOut gives a step that cannot succeed more and more time, until it has seen the reason why.
func (b *bench) runOut(do step, p Plan, code verdict.Code, reason string) {
	b.Helper()
	within := 250 * time.Millisecond
	clustertest.Eventually(b.T, reason, func() error {
		within *= 2
		ctx, cancel := context.WithTimeout(b.ctx, within)
		defer cancel()
		_, err := do(ctx, b.Env, p)
		if err == nil {
			b.Fatalf("succeeded, where %s was due", code)
		}
		if finding, _ := verdict.AsFinding(err); finding.Code != code || !strings.Contains(finding.Detail, reason) {
			return err
		}
		return nil
	})
}

// ballasted takes the container's own word for whether more than half of its limit is in use.
func (b *bench) ballasted() bool {
	usage, err := strconv.ParseInt(b.ask("/usage"), 10, 64)
	must(b.T, err)
	return usage > b.pod().Spec.Containers[0].Resources.Limits.Memory().Value()/2
}

func (b *bench) tally(workload scenarios.Workload) kube.Tally {
	status, err := b.Rig.Status(b.ctx)
	must(b.T, err)
	return b.Namespace.Tally(workload, status.OOMKills)
}

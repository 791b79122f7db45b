//go:build real

package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

func TestApplication(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := candidate(t, string(must(os.ReadFile("testdata/app.yaml"))(t)))
	d.Objects[0].Traits, d.Objects[1].Traits = manifest.Traits{Wave: -1, Awaited: true}, manifest.Traits{Wave: -2, Awaited: true}
	d.OperatorSecrets = map[string]string{"licence": "from the operator"}
	from := scenarios.List[scenarios.Workload]{worker}
	d.Plan.Project = scenarios.Project{
		Deploy:    scenarios.Deploy{Namespace: "prod"},
		Secrets:   map[string]map[string]scenarios.SecretSource{"database": {"password": {}, "licence": {Operator: "licence"}}},
		Witnesses: map[string]scenarios.Witness{"payments": {Port: 80, Identity: "path"}},
		Links: map[string]scenarios.Link{
			"store":  {From: from, To: scenarios.Address{Host: "store", Port: 80}},
			"target": {From: from, To: scenarios.Address{Host: "payments", Port: 80}},
		},
	}
	n := deploy(t, d)
	pod := n.Pods(worker)[0]
	// In a static busybox only nslookup resolves names, and only full ones.
	get := `get() { wget -qO- "http://$(nslookup -type=a "$1" | awk '/^Address/ {a = $2} END {print a}'):$2"; }; domain=` + n.Name() + ".svc.cluster.local; "

	t.Run("links route at once, with their other ports", func(t *testing.T) {
		equal(t, "pages", "seeded\nseeded", shell(t, n, pod.Name, get+`get store.$domain 80 && get $STORE 81 && get payments.$domain 80`))
		calls := must(rigOf(t, n, d).Status(ctx))(t).Witnesses["payments"]
		equal(t, "the calls of each caller", map[string]int{string(pod.UID): 1}, calls.Callers)
		equal(t, "ready endpoints", 1, must(n.ReadyEndpoints(ctx, scenarios.Workload{Kind: "StatefulSet", Name: "store"}))(t))
	})
	t.Run("the default account is the application's", func(t *testing.T) {
		shell(t, n, pod.Name, "test ! -e /var/run/secrets/kubernetes.io")
	})
	t.Run("a second attempt changes nothing", func(t *testing.T) {
		identity := must(n.Preflight(ctx, d))(t)
		equal(t, "the pinned image", testImages.busybox.ID, identity.Workloads[1].Pods[0].Containers[0].Image)
		seed := n.Pods(scenarios.Workload{Kind: "Job", Name: "seed"})
		equal(t, "findings", nil, attempt(t, n, d))
		equal(t, "the job's only pod", seed[:1], n.Pods(scenarios.Workload{Kind: "Job", Name: "seed"}))
		check(t, n.Revalidate(ctx, identity))
		equal(t, "secrets", map[string]map[string]string{"database": {"password": shell(t, n, pod.Name, "echo $PASSWORD"), "licence": "from the operator"}},
			must(n.Secrets(ctx))(t))
	})
	t.Run("exec", func(t *testing.T) {
		equal(t, "output", Output{Stdout: []byte("in"), Stderr: []byte("a b;$c\n"), ExitCode: 7},
			must(n.Exec(ctx, pod.Name, "", []string{"sh", "-c", `cat; echo "$0" >&2; exit 7`, "a b;$c"}, strings.NewReader("in")))(t))
		if flood := must(n.Exec(ctx, pod.Name, "", []string{"head", "-c", "2000000", "/dev/zero"}, nil))(t); !flood.Truncated || len(flood.Stdout) != outputLimit {
			t.Errorf("kept %d bytes, truncated %t", len(flood.Stdout), flood.Truncated)
		}
		if _, err := n.Exec(ctx, pod.Name, "", []string{"/missing"}, nil); err == nil {
			t.Error("a command that never ran has an exit code")
		}
	})
	t.Run("dial", func(t *testing.T) {
		store, _ := n.Pod("store-0")
		conn := must(n.client.dial(ctx, store, 8080))(t)
		must(io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"))(t)
		page, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(t, err)
		equal(t, "page", "seeded\n", string(must(io.ReadAll(page.Body))(t)))
		check(t, page.Body.Close())
		check(t, conn.Close())
		closed := must(n.client.dial(ctx, store, 1))(t)
		_ = closed.SetDeadline(time.Now().Add(time.Minute)) // it may have ended already
		if _, err := closed.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("a closed port gave %v", err)
		}
	})
	t.Run("the kubeconfig for tests", func(t *testing.T) { testKubeconfig(t, n, d) })
}

func testKubeconfig(t *testing.T, n *Namespace, d Deployment) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(path, must(n.Kubeconfig(ctx, d, time.Minute))(t), 0o600))
	tests := &Namespace{view: n.view, ref: n.ref, client: must(Connect(path))(t)}
	core, pod := tests.Core(), n.Pods(worker)[0].Name
	clustertest.Eventually(t, "the role to be bound", func() error { _, err := tests.pods().List(ctx, metav1.ListOptions{}); return err })
	equal(t, "exec", "1000", shell(t, tests, pod, "id -u"))
	equal(t, "proxy", "seeded\n", string(must(core.Services(n.Name()).ProxyGet("", "store", "80", "/", nil).DoRaw(ctx))(t)))
	second := func(_ any, err error) error { return err }
	rigPod := must(n.client.RigPod(ctx))(t)
	system := &Namespace{view: n.view, ref: Ref{Name: rigPod.Namespace}, client: tests.client}
	for what, err := range map[string]error{
		"exec in the rig":    second(system.Exec(ctx, rigPod.Name, "", []string{rig.Helper}, nil)),
		"forward to the rig": second(tests.client.dial(ctx, rigPod, rig.ControlPort)),
		"delete the rig":     system.pods().Delete(ctx, rigPod.Name, metav1.DeleteOptions{}),
		"take over the rig":  tests.entrust(ctx, rig.NewToken()),
		"make a pod":         second(tests.pods().Create(ctx, clustertest.Pod(n.Name(), "extra", testImages.busybox), metav1.CreateOptions{})),
		"look elsewhere":     second(core.Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})),
	} {
		// A refused upgrade loses its type.
		if err == nil || !strings.Contains(err.Error(), "is forbidden: User") {
			t.Errorf("%s: want it forbidden, got %v", what, err)
		}
	}
}

func TestDeployFailures(t *testing.T) {
	t.Parallel()
	const canary = "Canary_Value"
	for _, tt := range []struct {
		name, document string
		code           verdict.Code
		want           string
		// local is set where the canary must reach the local diagnosis.
		local bool
	}{
		{"refused", "{apiVersion: v1, kind: Namespace, metadata: {name: prod}}", verdict.ObjectRefused, "namespace/prod: app.yaml: it is cluster-scoped", false},
		{"the node's processes", workloadOf("Deployment", "", "hostPID: true"), verdict.ObjectRefused, "Pod Security level baseline", false},
		{"invalid", workloadOf("Deployment", "ports: [{containerPort: 80, name: "+canary+"}]", ""), verdict.DeployFailed, "rejected it (Invalid) at spec.template.spec.containers[0].ports[0].name", true},
		{"misspelt", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}", verdict.DeployFailed, "at date", false},
		{"an old version", "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}", verdict.DeployFailed, "policy/v1beta1", false},
		{"a missing secret", workloadOf("Deployment", "envFrom: [{secretRef: {name: missing}}]", ""), verdict.DeployFailed, "deployment/worker: app.yaml: not ready: 0 of 1 pods ready; container main waits with CreateContainerConfigError", false},
		{"a missing program", workloadOf("Deployment", "command: [/"+canary+"]", ""), verdict.DeployFailed, "StartError", true},
		{"a crash loop", workloadOf("Deployment", "readinessProbe: {tcpSocket: {port: 80}}, command: [sh, -c, 'echo "+canary+"; exit 4']", ""), verdict.DeployFailed, "(exit code 4, Error", false},
		{"a failed job", `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never,
			containers: [{name: main, image: busybox, terminationMessagePolicy: FallbackToLogsOnError, command: [sh, -c, "echo ` + canary + `; exit 3"]}]}}}}`,
			verdict.DeployFailed, "job/migrate: app.yaml: not ready: BackoffLimitExceeded; container main has stopped (exit code 3", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			var log bytes.Buffer
			n, d := open(t), candidate(t, tt.document)
			d.Log = &log
			findings := attempt(t, n, d)
			if len(findings) != 1 || strings.Contains(findings[0].Error(), canary) {
				t.Fatalf("want one finding that does not quote the application, got %v", findings)
			}
			expect(t, findings[0], tt.code, tt.want)
			log.WriteString(podlog.Merge(must(n.Logs(t.Context()))(t)))
			if tt.local && !strings.Contains(log.String(), canary) {
				t.Errorf("the local diagnosis lacks the cause:\n%s", &log)
			}
		})
	}
}

func TestTheOperatorMayLiftPodSecurity(t *testing.T) {
	t.Parallel()
	client := connect(t)
	ref := must(client.Create(t.Context(), unique("kube"), testOwner, "privileged"))(t)
	defer func() { check(t, client.Delete(t.Context(), ref)) }()
	n := must(client.Open(t.Context(), ref, History{}))(t)
	defer n.Close()
	d := candidate(t, workloadOf("DaemonSet", "securityContext: {seccompProfile: {type: Unconfined}}", ""))
	equal(t, "at baseline", []verdict.Code{verdict.ObjectRefused}, attempt(t, open(t), d).Codes())
	equal(t, "lifted", nil, attempt(t, n, d))
	equal(t, "pinned", "daemonset/worker", must(n.Preflight(t.Context(), d))(t).Workloads[0].Name)
}

func TestDeployTimeoutNamesEachUnreadyObject(t *testing.T) {
	t.Parallel()
	d := candidate(t, workloadOf("Deployment", "readinessProbe: {exec: {command: ['false']}}", "")+"\n---\n"+
		workloadOf("StatefulSet", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
	d.Plan.Project.Deploy.Timeout = scenarios.Duration(time.Second)
	n := open(t)
	// A claim in the manifests would be given a class that works.
	var claim corev1.PersistentVolumeClaim
	check(t, yaml.Unmarshal([]byte("{metadata: {name: data}, spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}"), &claim))
	must(clustertest.Client(t).CoreV1().PersistentVolumeClaims(n.Name()).Create(t.Context(), &claim, metav1.CreateOptions{}))(t)
	attempt(t, n, d)
	// However slow the machine, the second attempt finds everything as far as it will get.
	clustertest.Eventually(t, "the warnings", func() error {
		warnings := must(n.Warnings(t.Context(), time.Time{}))(t)
		if warnings["Unhealthy"] == 0 || warnings["FailedScheduling"] == 0 || n.Pods(worker)[0].Status.Phase != "Running" {
			return fmt.Errorf("only %v", warnings)
		}
		return nil
	})
	findings := attempt(t, n, d)
	if len(findings) != 2 {
		t.Fatal(findings)
	}
	// The cluster cannot provision the claim, and the Deployment may only be waiting for the StatefulSet.
	expect(t, findings[0], verdict.ClusterUnhealthy, "deployment/worker: app.yaml: not ready after 1s: 0 of 1 pods ready; container main runs but is not ready")
	expect(t, findings[1], verdict.ClusterUnhealthy, "statefulset/worker: app.yaml: not ready after 1s: 0 of 1 pods ready; Unschedulable; claim data is not bound")
	_, err := n.Preflight(t.Context(), d)
	expect(t, err, verdict.UnhealthyBeforeFault, "deployment/worker: 0 of 1 pods ready")
}

func TestOurOwnFailuresAreNotTheCandidates(t *testing.T) {
	t.Parallel()
	n, d := open(t), candidate(t, workloadOf("Deployment", "", ""))
	d.Plan.Project.Secrets = map[string]map[string]scenarios.SecretSource{"models": {"key": {Operator: "key"}}}
	equal(t, "with no secret", []verdict.Code{verdict.SecretMissing}, attempt(t, n, d).Codes())
	d.Plan.Project.Secrets = nil
	d.Plan.Images["busybox"] = cluster.Image{Reference: "shakedown.local/never:imported"}
	equal(t, "with no image", []verdict.Code{verdict.HarnessError}, attempt(t, n, d).Codes())
}

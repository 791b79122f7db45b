package project

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

type files = treetest.Files

const projectFile = scenarios.ProjectFile

func load(t testing.TB, root string) *Loaded {
	t.Helper()
	loaded, err := Load(t.Context(), root)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func scenario(rest string) files {
	return files{"scenarios/x.yaml": "version: 1\nname: x\nhypothesis: h\noperation: order\n" + rest}
}

func TestDefaultContainersComeFromTheManifests(t *testing.T) {
	loaded := load(t, treetest.New(t, treetest.Shop(), scenario("fault: {kind: memory, target: deploy/worker, headroom: [1Mi]}")))
	if got := loaded.Project.Operations["order"].Observe[1].Exec.Container; got != "server" {
		t.Errorf("the probe's container is %q", got)
	}
	if got := loaded.Scenarios[2].Fault.Container; got != "worker" {
		t.Errorf("the fault's container is %q", got)
	}
}

func TestVariantsLeaveTheProjectAlone(t *testing.T) {
	loaded := load(t, treetest.New(t, treetest.Shop()))
	worker := scenarios.Workload{Kind: "Deployment", Name: "worker"}
	before := fmt.Sprint(loaded.Objects[len(loaded.Objects)-1].Object)
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			env := scenarios.Variant{Env: map[scenarios.Workload]map[string]string{worker: {"QUEUE": fmt.Sprint(i), "NEW": ""}}}
			objects, err := loaded.Variant(env, loaded.Scenarios[1].Control.Variant)
			if err != nil {
				t.Error(err)
				return
			}
			w, _ := manifest.Objects(objects).Workload(worker)
			if c := w.Template.Spec.Containers[0]; len(c.Env) != 2 || c.Env[0].Value != fmt.Sprint(i) || len(c.Args) != 1 || c.Image != "shop:1" {
				t.Errorf("got %+v", c)
			}
			objects[0].SetName("spoilt")
		})
	}
	group.Wait()
	if after := fmt.Sprint(loaded.Objects[len(loaded.Objects)-1].Object); after != before || loaded.Objects[0].GetName() != "api" {
		t.Errorf("the loaded objects changed: %s", after)
	}
}

const clusterRole = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: admin}\n"

func TestNamespaceExcludeAndPatches(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), files{"deploy/role.yaml": clusterRole})
	treetest.Edit(t, root, "deploy/worker.yaml", "{name: worker}", "{name: worker, namespace: prod}")
	treetest.Edit(t, root, projectFile, "deploy:\n", `deploy:
  namespace: prod
  exclude: [ClusterRoles/admin]
  patches:
    - {target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/replicas", "value": 5}]'}
`)
	objects := manifest.Objects(load(t, root).Objects)
	if len(objects) != 5 || objects[4].GetNamespace() != "" || objects[4].File != "deploy/worker.yaml" {
		t.Errorf("got %v", objects)
	}
	for _, w := range objects.Workloads() {
		if (w.Replicas == 5) != (w.Kind == "Deployment") {
			t.Errorf("%s has %d replicas", w, w.Replicas)
		}
	}
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct {
		old, new string
		add      files
		want     string
	}{
		{old: "workers: [deployment/worker]", new: "workers: [deployment/wroker]", want: `shakedown.yaml:8: workers[0]: the manifests have no deployment/wroker; did you mean "deployment/worker"?`},
		{old: "from: deployment/worker", new: "from: deployment/ghost", want: "shakedown.yaml:10: links.queue: "},
		{old: "redis:6379", new: "rabbit:5672", want: "shakedown.yaml:10: links.queue: "},
		{old: "  shop: {", new: "  shopp: {", want: `shakedown.yaml:5: images.shopp: no container uses the image "shopp", so some other build would be qualified; did you mean "shop"?`},
		{old: "images:", new: "images:\n  docker.io/library/shop: {ref: a}", want: "is the same repository"},
		{old: "{command: make image}", new: "{dockerfile: ../../Dockerfile}", want: `images.shop.dockerfile: "../../Dockerfile" leaves the repository`},
		{old: "api:8080/orders\"", new: "apii:8080/orders\"", want: `shakedown.yaml:14: operations.order.start[0].http.url: the manifests have no Service "apii"; did you mean "api"?`},
		{old: "api:8080/orders\"", new: "api/orders\"", want: "the Service api has no port 80; choose from 8080"},
		{old: "statefulset/redis,", new: "statefulset/redis, container: redis,", want: `statefulset/redis has no container "redis"; choose from server`},
		{old: "scenarios/*.yaml", new: "scenarios/*.yml", want: `shakedown.yaml:23: scenarios[0]: the pattern "scenarios/*.yml" matches no file`},
		{old: "scenarios/*.yaml", new: "../*.yaml", want: `"../*.yaml" leaves the repository`},
		{old: "[e2e]", new: "[/etc]", want: `shakedown.yaml:22: protected[0]: "/etc" leaves the repository`},
		{old: "[e2e]", new: "[e3e]", want: `the pattern "e3e" matches no file`},
		{old: "manifests: deploy", new: "manifests: k8s", want: `shakedown.yaml:7: deploy.sources[0]: "k8s" does not exist`},
		{old: "manifests: deploy", new: "manifests: e2e", want: "this source holds no objects"},
		{old: "deploy:\n", new: "deploy:\n  exclude: [svc/apo]\n", want: "deploy.exclude[0]: the manifests have no svc/apo"},
		{add: files{"../outside.yaml": clusterRole, "deploy/z.yaml": "-> ../../outside.yaml"}, want: `"deploy/z.yaml" leaves the repository through a symlink`},
		{add: files{"../outside": "x", "e2e/z": "-> ../../outside"}, want: `"e2e/z" leaves the repository through a symlink`},
		{add: files{"deploy/role.yaml": clusterRole}, want: "deploy/role.yaml:2: clusterrole/admin: kind: "},
		{add: files{"deploy/z.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: z, namespace: prod}"}, want: "deploy/z.yaml:3: configmap/z: metadata.namespace: it is aimed at the namespace prod"},
		{add: files{"deploy/z.yaml": "apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: z}"}, want: `deploy/z.yaml:2: deploymnet/z: kind: there is no kind "Deploymnet"; did you mean "Deployment"?`},
		{add: files{"scenarios/z.yaml": treetest.Shop()["scenarios/slow.yaml"]}, want: `scenarios/z.yaml:2: name: duplicate name "slow", which scenarios/slow.yaml has too`},
		{add: files{"patches/impatient.yaml": "kind: Deployment\nmetadata: {name: ghost}"}, want: "scenarios/slow.yaml:10: control.patches[0]: the patch matches no object"},
		{add: files{"patches/impatient.yaml": ""}, want: "the patch is empty"},
		{add: scenario("patches: [{path: ../../p.yaml}]"), want: `scenarios/x.yaml:5: patches[0].path: "../../p.yaml" leaves the repository`},
		{add: scenario(`patches: [{target: {name: api, kind: Service}, patch: "[{op: add, path: /metadata/namespace, value: prod}]"}]`), want: "scenarios/x.yaml:5: patches: once patched, service/api is refused"},
		{add: scenario("env: {deploy/ghost: {A: b}}"), want: "the manifests have no deployment/ghost"},
		{add: scenario("fault: {kind: pod-delete, target: sts/worker}"), want: "scenarios/x.yaml:5: fault.target: the manifests have no statefulset/worker"},
		{old: "redis:6379", new: "sts/ghost:6379", want: "statefulset/ghost is not in the manifests"},
		{add: scenario("fault: {kind: network, down: true, from: deploy/worker, to: 'sts/ghost:1'}"), want: "scenarios/x.yaml:5: fault.to: statefulset/ghost is not in the manifests"},
		{add: scenario("fault: {kind: network, down: true, from: deploy/worker, to: 'redis:1'}"), want: "fault.to: the Service redis has no TCP port 1"},
		{add: scenario("fault: {kind: network, down: true, from: deploy/ghost, to: 'redis:6379'}"), want: "the manifests have no deployment/ghost"},
		{add: scenario("fault: {kind: scale, target: sts/redis}"), want: "wipes its emptyDir; give it a volume claim, or admit the loss with loses_data: true"},
		{add: scenario("fault: {kind: memory, target: deploy/api, headroom: [0]}"), want: "the container api has no memory limit"},
		{add: scenario("fault: {kind: memory, target: deploy/worker, headroom: [1Gi]}"), want: "1Gi is not below the container's limit of 128Mi"},
		{add: scenario("always: {a: harness.workloads.wrker.ready > 0}"), want: `did you mean "harness.workloads.worker.ready"?`},
		{add: scenario("expect: {harness.workloads.worker: 1}"), want: `nothing observes the field "harness.workloads.worker"`},
		{add: manyScenarios(MaxScenarios), want: "there are more scenarios than the limit of 1000"},
	} {
		root := treetest.New(t, treetest.Shop(), c.add)
		treetest.Edit(t, root, projectFile, c.old, c.new)
		_, err := Load(t.Context(), root)
		if _, ok := errors.AsType[scenarios.Problems](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %s\ngot  %v", c.want, err)
		}
	}
}

func TestProblemsOfEveryFileAtOnce(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), scenario("step: []"), files{"deploy/role.yaml": clusterRole})
	treetest.Edit(t, root, projectFile, "name: shop", "name: Shop")
	_, err := Load(t.Context(), root)
	if problems, _ := errors.AsType[scenarios.Problems](err); len(problems) != 3 {
		t.Errorf("want three problems, got\n%v", err)
	}
	if refused, _ := errors.AsType[Refused](err); len(refused.Refusals) != 1 || refused.Refusals[0].Finding().Code != verdict.ObjectRefused {
		t.Errorf("want one refusal, got %v", refused.Refusals)
	}
}

func TestAnUnreadableWorkloadIsOneProblem(t *testing.T) {
	for old, wrong := range map[string]string{"replicas: 2": `replicas: "2"`, "livenessProbe": "livenesProbe"} {
		root := treetest.New(t, treetest.Shop())
		treetest.Edit(t, root, worker, old, wrong)
		_, err := Load(t.Context(), root)
		if problems, _ := errors.AsType[scenarios.Problems](err); len(problems) != 1 || problems[0].File != worker {
			t.Errorf("%s: got\n%v", wrong, err)
		}
	}
}

func TestNoProject(t *testing.T) {
	for root, want := range map[string]string{t.TempDir(): "run `shakedown init`", filepath.Join(t.TempDir(), "gone"): "there is no such directory"} {
		if _, err := Load(t.Context(), root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func manyScenarios(n int) files {
	many := files{}
	for i := range n {
		text := strings.Replace(treetest.Shop()["scenarios/slow.yaml"], "name: slow", fmt.Sprint("name: slow-", i), 1)
		many[fmt.Sprintf("scenarios/slow-%d.yaml", i)] = text + fmt.Sprintf("always: {few: retries < %d}\n", i+1)
	}
	return many
}

func BenchmarkExample(b *testing.B) {
	for b.Loop() {
		load(b, "../../../examples/courier")
	}
}

func Benchmark200Scenarios(b *testing.B) {
	root := treetest.New(b, treetest.Shop(), manyScenarios(200))
	for b.Loop() {
		load(b, root)
	}
}

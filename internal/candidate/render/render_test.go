package render

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

type files = treetest.Files

func renderFrom(t *testing.T, source scenarios.Source, sets ...files) ([]manifest.Object, error) {
	t.Helper()
	opened, err := worktree.Open(t.Context(), treetest.New(t, sets...))
	if err != nil {
		t.Fatal(err)
	}
	return Source(t.Context(), opened, source, "prod")
}

func wantObjects(t *testing.T, objects []manifest.Object, err error, want ...string) {
	t.Helper()
	var got []string
	for _, o := range objects {
		got = append(got, fmt.Sprintf("%s%s %s %d", o.GetNamespace(), o, o.File, o.Wave))
	}
	if err != nil || strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("want\n%s\ngot\n%s\n%v", strings.Join(want, "\n"), strings.Join(got, "\n"), err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want %s\ngot  %v", want, err)
	}
}

func configMap(name string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	objects, err := renderFrom(t, scenarios.Source{Manifests: "my k8s"}, files{
		"my k8s/a.yaml":       "\ufeff---\r\n# nothing\r\n---\r\n" + configMap("a") + "\r\n--- # next\r\napiVersion: v1\r\nkind: Secret\r\nmetadata: {name: b, namespace: prod}\r\n---\r\n",
		"my k8s/deep/b.json":  "{\n\t\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [" + configMap("c") + "," + configMap("d") + "]}",
		"my k8s/empty.yml":    "apiVersion: v1\nkind: List\nitems:\n",
		"my k8s/merged.yaml":  "apiVersion: v1\nkind: ConfigMap\ndata: &d {name: x}\nmetadata:\n  <<: *d\n  name: e\n",
		"my k8s/README.md":    "not a manifest",
		"my k8s/.hidden.yaml": "?",
	})
	wantObjects(t, objects, err, "configmap/a my k8s/a.yaml 0", "secret/b my k8s/a.yaml 0",
		"configmap/c my k8s/deep/b.json 0", "configmap/d my k8s/deep/b.json 0", "configmap/e my k8s/merged.yaml 0")
}

func TestBadManifests(t *testing.T) {
	for want, set := range map[string]files{
		`d/a.yaml:4: not valid YAML or JSON: key "kind" already set`: {"d/a.yaml": configMap("a") + "\n---\nkind: A\nkind: B\n"},
		"d/a.yaml:1: this document has no apiVersion or no kind":     {"d/a.yaml": "replicas: 2"},
		"d/a.yaml:1: the file is encoded as UTF-16":                  {"d/a.yaml": "\xff\xfea\x00"},
		"write {kustomize: d}":                                       {"d/kustomization.yaml": ""},
		"write {helm: {chart: d/app}}":                               {"d/app/Chart.yaml": ""},
	} {
		_, err := renderFrom(t, scenarios.Source{Manifests: "d"}, set)
		wantError(t, err, want)
	}
}

func TestKustomize(t *testing.T) {
	objects, err := renderFrom(t, scenarios.Source{Kustomize: "overlay"}, treetest.Shop(), files{
		"deploy/kustomization.yaml": "\ufeffresources: [worker.yaml]\r\n",
		"overlay/suffix.yaml":       "{apiVersion: builtin, kind: SuffixTransformer, metadata: {name: s}, suffix: -x, fieldSpecs: [{path: metadata/name, kind: Deployment}]}",
		"overlay/kustomization.yml": `namespace: prod
bases: [../deploy]
replicas: [{name: worker, count: 7}]
commonAnnotations: {docs: "https://example.com"}
transformers: [suffix.yaml]
configMapGenerator: [{name: settings, literals: ["API=http://api"], options: {disableNameSuffixHash: true}}]
`,
	})
	wantObjects(t, objects, err, "deployment/worker-x deploy/worker.yaml 0", "configmap/settings overlay/kustomization.yml 0")
	if w := manifest.Objects(objects).Workloads()[0]; w.Replicas != 7 || len(objects[0].GetAnnotations()) != 1 {
		t.Errorf("got %d replicas and the annotations %v", w.Replicas, objects[0].GetAnnotations())
	}
}

func TestKustomizeNamesAMisprintAndDropsNoDocument(t *testing.T) {
	two := configMap("a") + "\n---\n" + configMap("b")
	for want, set := range map[string]files{
		"k/a.yaml: kustomize would read only its first document": {"k/a.yaml": strings.ReplaceAll(two, "\n", "\r")},
		"save it as UTF-8": {"k/a.yaml": "\xff\xfe" + strings.Join(strings.Split(two, ""), "\x00") + "\x00"},
		"k/a.yaml:2: not valid YAML or JSON: the line is indented with a tab":      {"k/a.yaml": "metadata:\n\tname: a"},
		"k/kustomization.yaml:1: not valid YAML or JSON: this is a Markdown fence": {"k/kustomization.yaml": "```yaml\nresources: []"},
	} {
		_, err := renderFrom(t, scenarios.Source{Kustomize: "k"}, files{"k/kustomization.yaml": "resources: [a.yaml]"}, set)
		wantError(t, err, want)
	}
}

func TestKustomizeStaysInTheRepository(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	patcher := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: 'URL'}"
	for text, want := range map[string]string{
		"resources: ['URL/a.yaml']":                           "is remote, so the commit would not decide what is deployed",
		"components: ['git::URL/org/repo']":                   "is remote",
		`components: ["URL/org/repo?a=\n"]`:                   "is remote",
		"resources: [../inner]":                               "inner/kustomization.yaml: ",
		"patches: [{path: 'URL'}]":                            "is remote",
		"configMapGenerator: [{name: a, files: ['key=URL']}]": "is remote",
		"openapi: {path: 'URL'}":                              "is remote",
		"transformers: [patcher.yaml]":                        "is remote",
		`transformers: ["` + patcher + `"]`:                   "is remote",
		"transformers: [../inner]":                            "cannot be checked",
		"helmCharts: [{name: a, repo: 'URL'}]":                "may not run helm",
		"resources: [../../outside]":                          "leaves the repository",
		"resources: [link.yaml]":                              "leaves the repository through a symlink",
		"generators: [plugin.yaml]":                           "external plugins disabled",
		"resources: [missing.yaml]":                           "kustomize failed",
		"resource: []":                                        `unknown field "resource"`,
	} {
		set := files{
			"k/kustomization.yaml": text, "k/patcher.yaml": patcher, "k/link.yaml": "-> ../../outside/a.yaml",
			"k/plugin.yaml":            "{apiVersion: example.com/v1, kind: Maker, metadata: {name: m}}",
			"inner/kustomization.yaml": "resources: ['URL']",
			"../outside/a.yaml":        configMap("a"), "../outside/kustomization.yaml": "resources: [a.yaml]",
		}
		for name := range set {
			set[name] = strings.ReplaceAll(set[name], "URL", server.URL)
		}
		_, err := renderFrom(t, scenarios.Source{Kustomize: "k"}, set)
		wantError(t, err, want)
	}
	if n := requests.Load(); n > 0 {
		t.Errorf("kustomize made %d requests", n)
	}
}

func TestGitAddressesAreRemote(t *testing.T) {
	for reference, want := range map[string]bool{
		"git@example.com:org/repo": true, "git@example.com/org/repo": true, "GitHub.com/org/repo": true, "ssh://example.com/a/b": true,
		"file:///a/b": true, "../base": false, "logo@2x.png": false, "https-service.yaml": false,
	} {
		if got := firstRemote("resources", reference) != ""; got != want {
			t.Errorf("%s: want %v, got %v", reference, want, got)
		}
	}
}

func TestPatch(t *testing.T) {
	objects, err := renderFrom(t, scenarios.Source{Manifests: "deploy"}, treetest.Shop())
	if err != nil {
		t.Fatal(err)
	}
	patched, err := Patch(objects, scenarios.Patch{Patch: "$patch: delete\nkind: Service\nmetadata: {name: api}\n---\n$patch: delete\nkind: Service\nmetadata: {name: redis}"})
	wantObjects(t, patched, err, "deployment/api deploy/api.yaml 0", "statefulset/redis deploy/redis.yaml 0", "deployment/worker deploy/worker.yaml 0")

	patched, err = Patch(objects, scenarios.Patch{
		Target: &scenarios.PatchTarget{Kind: "Deployment", Name: "work.*"},
		Patch:  "metadata: {name: any}\nspec: {template: {spec: {containers: [{name: worker, livenessProbe: null, env: [{name: B, value: b}]}]}}}",
	})
	if err != nil {
		t.Fatal(err)
	}
	w, _ := manifest.Objects(patched).Workload(scenarios.Workload{Kind: "Deployment", Name: "worker"})
	if c, _ := w.Container(""); len(c.Env) != 2 || c.LivenessProbe != nil || c.Image != "shop:1" {
		t.Errorf("the merge gave %+v", c)
	}

	for want, patch := range map[string]scenarios.Patch{
		"does not say what it changes": {Patch: "[{op: remove, path: /spec}]"},
		"does not fit deployment/api":  {Patch: "[{op: remove, path: /nothing}]", Target: &scenarios.PatchTarget{Name: "api"}},
		"target is not valid":          {Patch: "a: b", Target: &scenarios.PatchTarget{Name: "("}},
		"matches no object":            {Patch: "a: b", Target: &scenarios.PatchTarget{LabelSelector: "tier=none"}},
	} {
		_, err := Patch(objects, patch)
		wantError(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(treetest.Shop()["deploy/api.yaml"]))
	f.Add([]byte(`{"apiVersion": "v1", "kind": "List", "items": [null, ` + configMap("a") + `]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		objects, _ := Parse("a.yaml", raw)
		for _, o := range Copy(objects) {
			if o.GetKind() == "" {
				t.Errorf("an object has no kind: %v", o.Object)
			}
		}
	})
}

package scaffold

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/scenarios"
)

// bare is the shop before it has met Shakedown.
func bare() treetest.Files {
	files := treetest.Shop()
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.HasPrefix(name, "deploy/") })
	return files
}

// initialised returns the scenarios' names, once it has checked that the result is valid and holds each text.
func initialised(t *testing.T, root string, texts ...string) (names []string) {
	t.Helper()
	if _, err := Init(t.Context(), root, Request{}); err != nil {
		t.Fatal(err)
	}
	written := treetest.Read(t, root, scenarios.ProjectFile)
	for _, text := range texts {
		if !strings.Contains(written, text) {
			t.Errorf("no %s in\n%s", text, written)
		}
	}
	loaded, err := project.Load(t.Context(), root)
	if err != nil {
		t.Fatalf("%v\n%s", err, written)
	}
	for _, s := range loaded.Scenarios {
		names = append(names, s.Name)
	}
	return names
}

func TestPlainManifests(t *testing.T) {
	root := treetest.New(t, bare(), treetest.Files{
		"Dockerfile": "FROM scratch", "package.json": "{}", ".github/workflows/ci.yaml": "on: push",
		"deploy/namespace.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: prod}",
	})
	treetest.Edit(t, root, "deploy/worker.yaml", "{name: worker}", "{name: worker, namespace: prod}")
	treetest.Edit(t, root, "deploy/worker.yaml", "env: [", "env: [{name: KEY, valueFrom: {secretKeyRef: {name: bank, key: token}}}, ")
	names := initialised(t, root, "- {manifests: deploy}", "shop: {dockerfile: Dockerfile}", "# redis: {", "run: npm test", "namespace: prod", "- namespace/prod",
		"bank: {token: generate}", "workers: [deployment/worker]", `redis: {from: [deployment/worker], to: "redis:6379"}`+"\n", `"http://api:8080/ready"`, "TODO")
	if want := []string{"baseline", "redis-slow", "worker-killed"}; !slices.Equal(names, want) {
		t.Errorf("want %v, got %v", want, names)
	}
}

func TestATestOverlayIsNotTheMainDeployment(t *testing.T) {
	initialised(t, treetest.New(t, bare(), treetest.Files{
		"deploy/kustomization.yaml":        "resources: [api.yaml, worker.yaml, redis.yaml]",
		"overlays/prod/kustomization.yaml": "resources: [../../deploy]",
		"overlays/test/kustomization.yaml": "resources: [../../deploy]\nnamespace: test",
	}), "- {kustomize: overlays/prod}")
}

func TestManifestsAmongOtherDocuments(t *testing.T) {
	initialised(t, treetest.New(t, bare(), treetest.Files{"deploy/compose.yaml": "services: {}", "scenarios/theirs.yaml": "a: b"}),
		"- {manifests: deploy/api.yaml}", "scenarios: [shakedown-scenarios/*.yaml]")
}

func TestLinksThatOnlyTheCodeKnowsAreNotGuessed(t *testing.T) {
	root := filepath.Join(t.TempDir(), "Courier App")
	if err := os.CopyFS(root, os.DirFS("../../../examples/courier/deploy")); err != nil {
		t.Fatal(err)
	}
	initialised(t, root, "name: courier-app", "# links:")
}

func TestOverwritesNothing(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), treetest.Files{RulesFile: "ours"})
	result, err := Init(t.Context(), root, Request{})
	if err != nil || !slices.Equal(result.Kept, []string{scenarios.ProjectFile, RulesFile}) || len(result.Written) != 2 {
		t.Errorf("got %+v, %v", result, err)
	}
	if treetest.Read(t, root, RulesFile) != "ours" || treetest.Read(t, root, scenarios.ProjectFile) != treetest.Shop()[scenarios.ProjectFile] {
		t.Error("a file was overwritten")
	}
}

func TestNothingToDeploy(t *testing.T) {
	root := treetest.New(t, treetest.Files{"README.md": ""})
	result, err := Init(t.Context(), root, Request{})
	if err == nil || !strings.Contains(err.Error(), "found nothing to deploy; name the application's manifests with --manifests") || len(result.Written) > 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

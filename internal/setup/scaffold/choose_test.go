package scaffold

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/scenarios"
)

func workload(name, image string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: %q}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}
`, name, image)
}

func TestSourcesAndImagesAreThoseThatTheRepositoryShows(t *testing.T) {
	const recipe, composed = "FROM scratch AS release\nCOPY main.c /", "services: {web: {image: acme/front, ports: [80], build: {context: ui, target: release, args: {A: b}}}}"
	for name, c := range map[string]struct {
		files treetest.Files
		want  []string
	}{
		"only Compose": {
			treetest.Files{"compose.yaml": composed, "compose.test.yaml": composed, "ui/Dockerfile": recipe},
			[]string{"- {compose: compose.yaml}", "acme/front: {dockerfile: ui/Dockerfile, context: ui, target: release, args: {A: b}}"},
		},
		"Compose names the builds of manifests": {
			treetest.Files{"compose.yaml": composed, "ui/Dockerfile": recipe, "k8s/all.yaml": workload("web", "acme/front:2")},
			[]string{"- {manifests: k8s}", "acme/front: {dockerfile: ui/Dockerfile, context: ui, target: release"},
		},
		"Skaffold does": {
			treetest.Files{"skaffold.yaml": "build: {artifacts: [{image: front, context: ui}]}", "ui/Dockerfile": recipe, "k8s/all.yaml": workload("web", "front")},
			[]string{"front: {dockerfile: ui/Dockerfile, context: ui}"},
		},
		"folders do, but not for another's image": {
			treetest.Files{
				"src/cart/Dockerfile": recipe, "src/cart/main.c": "", "redis/Dockerfile": "FROM redis",
				"k8s/all.yaml": workload("web", "acme/shop-cart") + workload("redis", "redis:7"),
			},
			[]string{"acme/shop-cart: {dockerfile: src/cart/Dockerfile, context: src/cart}", "# redis: {dockerfile: Dockerfile}   # TODO: PULLED"},
		},
		"a Dockerfile comes before a Go program": {
			treetest.Files{"Dockerfile": recipe, "go.mod": "module shop", "main.go": "", "k8s/all.yaml": workload("web", "shop")},
			[]string{"shop: {dockerfile: Dockerfile}"},
		},
		"alternatives are not merged": {
			treetest.Files{"k8s/app.yaml": workload("web", "shop"), "k8s/app-dev.yaml": workload("web", "shop:dev")},
			[]string{"  sources:\n    - {manifests: k8s/app.yaml}\n  #"},
		},
	} {
		t.Run(name, func(t *testing.T) { initialised(t, treetest.New(t, c.files), c.want...) })
	}
}

func TestAChartThatNeedsValues(t *testing.T) {
	chart := treetest.Files{
		"chart/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
		"chart/templates/web.yaml": workload("web", "{{ required `set the image` .Values.image }}"), "ours.yaml": "image: shop",
	}
	root := treetest.New(t, chart)
	_, err := Init(t.Context(), root, Request{})
	require.ErrorContains(t, err, "name a file of them with --values")
	_, err = Init(t.Context(), root, Request{Values: []string{"ours.yaml"}})
	require.NoError(t, err)
	initialised(t, root, "{helm: {chart: chart, values: ours.yaml}}")
	initialised(t, treetest.New(t, chart, treetest.Files{"chart/ci/small.yaml": "image: shop"}), "values: chart/ci/small.yaml")
}

func TestWhatMeansNothingHereIsAdaptedVisibly(t *testing.T) {
	in := func(namespace, text string) string {
		return strings.ReplaceAll(text, "metadata: {name:", "metadata: {namespace: "+namespace+", name:")
	}
	root := treetest.New(t, treetest.Files{"k8s/all.yaml": in("data", workload("db", "postgres")) +
		in("shop", workload("api", "shop")+strings.Replace(workload("web", "shop"), "{containers:", "{priorityClassName: high, containers:", 1)) +
		"---\n{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: web}}"})
	result, err := Init(t.Context(), root, Request{})
	require.NoError(t, err)
	require.Subset(t, result.Found, []string{
		"Namespaces folded into shop: data", "Left out, as the project file explains: servicemonitor/web", "Patched away: web's priorityClassName", "  postgres",
	})
	loaded, err := project.Load(t.Context(), root)
	require.NoError(t, err, treetest.Read(t, root, scenarios.ProjectFile))
	require.NoError(t, loaded.Lint(""))
}

func TestLinksAreLearntFromTraffic(t *testing.T) {
	call := func(from, to string, port int) (x traffic.Exchange) {
		x.From, x.To, x.Port = from, to, port
		return x
	}
	require.Equal(t, `links:
  db: {from: [deployment/api, deployment/worker], to: "statefulset/db:5432"}
  db-2: {from: [deployment/api], to: "statefulset/db:9000"}
`, Links([]traffic.Exchange{
		call("deployment/worker", "statefulset/db", 5432), call("deployment/api", "statefulset/db", 9000), call("deployment/api", "statefulset/db", 5432),
		call("deployment/api", "statefulset/db", 5432), call("deployment/api", "payments", 80),
	}))
}

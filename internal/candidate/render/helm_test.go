package render

import (
	"fmt"
	"testing"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

func hook(kind, name, events string, weight int) string {
	version := map[string]string{"Job": "batch/v1"}[kind]
	if version == "" {
		version = "v1"
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  annotations: {helm.sh/hook: %q, helm.sh/hook-weight: '%d'}\n", version, kind, name, events, weight)
}

var chart = files{
	"chart/Chart.yaml":  "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
	"chart/values.yaml": "replicas: 1\n",
	"first, more.yaml":  "replicas: 2\n",
	"last.yaml":         "replicas: 3\n",
	"chart/templates/app.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  template: {spec: {containers: [{name: a, image: a}]}}
`,
	"chart/templates/hooks.yaml": hook("Job", "seed", "post-install", 0) + hook("Job", "migrate", "pre-upgrade, pre-install", 5) +
		hook("Job", "create", "pre-install", -1) + hook("Secret", "login", "pre-install", -1) +
		hook("Pod", "smoke", "test", 0) + hook("Job", "backup", "pre-delete", 0),
}

var chartSource = scenarios.Source{Helm: &scenarios.Helm{Chart: "chart", Release: "shop", Values: []string{"first, more.yaml", "last.yaml"}}}

func TestHelm(t *testing.T) {
	objects, err := renderFrom(t, chartSource, chart)
	const hooks = " chart/templates/hooks.yaml "
	wantObjects(t, objects, err, "secret/login"+hooks+"-3", "job/create"+hooks+"-3", "job/migrate"+hooks+"-2",
		"deployment/shop-worker chart/templates/app.yaml 0", "job/seed"+hooks+"1")
	if workloads := manifest.Objects(objects).Workloads(); len(workloads) != 1 || workloads[0].Replicas != 3 {
		t.Errorf("the last values file must win: %+v", workloads)
	}
}

func TestBadCharts(t *testing.T) {
	for want, set := range map[string]files{
		"leaves the repository through a symlink":                              {"../outside": "x", "chart/data": "-> ../../outside"},
		"a loop of symlinks":                                                   {"chart/again": "-> ."},
		"last.yaml:6: aliases repeat too much":                                 {"last.yaml": aliasBomb},
		"chart/values.yaml:6: aliases repeat too much":                         {"chart/values.yaml": aliasBomb},
		"in what the chart renders, aliases":                                   {"chart/templates/a.yaml": "a: &a {{ repeat 9000 \"x\" }}\nb: [{{ repeat 900 \"*a,\" }}]"},
		"1024 MiB of memory":                                                   {"chart/templates/a.yaml": `{{ repeat 2000000000 "x" | len }}`},
		"last.yaml:2: not valid YAML or JSON: the line is indented with a tab": {"last.yaml": "a:\n\tb: c"},
		"chart/Chart.yaml:2: not valid YAML or JSON":                           {"chart/Chart.yaml": "name: shop\n\tversion: 1.0.0"},
		"set the colour":                                                       {"chart/templates/a.yaml": `{{ required "set the colour" .Values.colour }}`},
	} {
		_, err := renderFrom(t, chartSource, chart, set)
		wantError(t, err, want)
	}
}

func TestAnObjectMayBeAHookToo(t *testing.T) {
	objects, err := renderFrom(t, chartSource, chart, files{
		"chart/templates/hooks.yaml": hook("ServiceAccount", "shop", "pre-install", 0),
		"chart/templates/app.yaml":   "{apiVersion: v1, kind: ServiceAccount, metadata: {name: shop}}",
	})
	wantObjects(t, objects, err, "serviceaccount/shop chart/templates/hooks.yaml -1")
}

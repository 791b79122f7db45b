package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/scenarios"
)

var (
	api    = scenarios.Workload{Kind: "Deployment", Name: "api"}
	worker = scenarios.Workload{Kind: "Deployment", Name: "worker"}
)

func parse(t *testing.T, documents ...string) Objects {
	t.Helper()
	var objects Objects
	for _, document := range documents {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), u); err != nil {
			t.Fatalf("%v in %s", err, document)
		}
		objects = append(objects, Object{Unstructured: u, File: "deploy/app.yaml"})
	}
	return objects
}

func object(apiVersion, kind, name, rest string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: " + name + "}, " + rest + "}"
}

func deployment(name, pod string) string {
	return object("apps/v1", "Deployment", name, "spec: {template: {metadata: {labels: {app: "+name+"}}, spec: {"+pod+"}}}")
}

func service(name, spec string) string { return object("v1", "Service", name, "spec: {"+spec+"}") }

func statefulSet(name, replicas string) string {
	return object("apps/v1", "StatefulSet", name, "spec: {serviceName: "+name+", replicas: "+replicas+", template: {spec: {"+plain+"}}}")
}

const plain = "containers: [{name: main, image: app}]"

func link(host string, port int, from ...scenarios.Workload) scenarios.Link {
	return scenarios.Link{From: from, To: scenarios.Address{Host: host, Port: port}}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestQueries(t *testing.T) {
	objects := parse(t,
		deployment("worker", `volumes: [{name: scratch}], initContainers: [{name: migrate, image: "tools:1"}],
			containers: [{name: main, image: app, resources: {limits: {memory: 64Mi}}}, {name: side, image: app}]`),
		statefulSet("db", "3"),
		object("batch/v1", "CronJob", "sweep", "spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: main, image: sweeper}]}}}}}"),
		service("api", "ports: [{port: 80}, {port: 53, protocol: UDP}]"),
	)
	equal(t, "images", []string{"app", "sweeper", "tools:1"}, objects.Images())
	w, _ := objects.Workload(worker)
	db, _ := objects.Workload(scenarios.Workload{Kind: "StatefulSet", Name: "db"})
	equal(t, "containers", []string{"main", "side"}, w.ContainerNames())
	equal(t, "limits", []int64{64 << 20, 0}, []int64{w.MemoryLimit(""), w.MemoryLimit("side")})
	equal(t, "replicas", []int{1, 3}, []int{w.Replicas, db.Replicas})
	equal(t, "emptyDir", []bool{true, false}, []bool{w.UsesEmptyDir(), db.UsesEmptyDir()})
	s, _ := objects.Service("api")
	equal(t, "ports", []bool{true, false, false}, []bool{s.HasPort(80), s.HasPort(53), s.HasPort(81)})
}

func TestRepository(t *testing.T) {
	for written, want := range map[string]string{
		"postgres:16":                           "docker.io/library/postgres",
		"index.docker.io/library/postgres":      "docker.io/library/postgres",
		"localhost:5000/team/app:v1":            "localhost:5000/team/app",
		"a/b@sha256:" + strings.Repeat("0", 64): "docker.io/a/b",
		"${IMAGE}":                              "",
	} {
		got, err := Repository(written)
		if got != want || (err != nil) != (want == "") {
			t.Errorf("Repository(%q) = %q, %v; want %q", written, got, err, want)
		}
	}
}

func TestServiceName(t *testing.T) {
	for host, want := range map[string]bool{
		"api": true, "api.prod": true, "api.prod.svc": true, "api.prod.svc.cluster.local.": true,
		"api.other": false, "api.prod.example.com": false,
	} {
		if name, local := ServiceName(host, "prod"); local != want || name != "api" {
			t.Errorf("ServiceName(%q) = %q, %t", host, name, local)
		}
	}
}

func TestTheContainerIsTheNamedOneOrElseKubectlsDefault(t *testing.T) {
	pod := must(parse(t, deployment("a", `containers: [{name: first, image: app}, {name: second, image: app}],
		initContainers: [{name: migrate, image: app}, {name: sidecar, image: app, restartPolicy: Always}]`))[0].Template())(t)
	equal(t, "names", []string{"first", "second", "sidecar"}, Workload{Template: pod}.ContainerNames())
	for _, tt := range []struct{ annotated, named, want string }{
		{"", "", "first"}, {"second", "", "second"}, {"absent", "", "first"}, {"second", "first", "first"},
		{"", "sidecar", "sidecar"}, {"", "migrate", ""}, {"second", "absent", ""},
	} {
		var got string
		if c := FindContainer(map[string]string{"kubectl.kubernetes.io/default-container": tt.annotated}, &pod.Spec, tt.named); c != nil {
			got = c.Name
		}
		equal(t, fmt.Sprint(tt), tt.want, got)
	}
}

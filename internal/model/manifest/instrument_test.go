package manifest

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func testInstrumentation() Instrumentation {
	return Instrumentation{
		Project:   scenarios.Project{Deploy: scenarios.Deploy{Namespace: "prod"}},
		Images:    map[string]Image{"docker.io/library/app": {Reference: "local/app:1"}, "app:old": {Reference: "local/app:0"}},
		Namespace: "run",
		Labels:    map[string]string{label.Run: "7"},
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestInstrumentPods(t *testing.T) {
	const pod = `initContainers: [{name: migrate, image: "app:old"}], containers: [
		{name: main, image: "docker.io/library/app:latest", imagePullPolicy: Always, resources: {limits: {memory: 64Mi}}}]`
	documents := []string{deployment("worker", pod), deployment("api", pod), object("v1", "Pod", "once", "spec: {"+plain+"}")}
	written := parse(t, documents...)
	inst := testInstrumentation()
	objects := must(Instrument(written, inst))(t)
	equal(t, "the input", parse(t, documents...), written)

	var images []string
	for i, o := range objects {
		got, want := must(o.Template())(t), must(written[i].Template())(t)
		equal(t, "namespace", "run", o.GetNamespace())
		equal(t, "the owner's label", !o.is("Pod"), o.GetLabels()[label.Run] == "7")
		equal(t, "the pod's labels", want.Labels, got.Labels)
		equal(t, "the pod's annotations", map[string]string{label.Workload: o.String()}, got.Annotations)
		for j, c := range containers(&got.Spec) {
			equal(t, "pull policy", corev1.PullNever, c.ImagePullPolicy)
			images = append(images, c.Image)
			before := containers(&want.Spec)[j]
			c.Image, c.ImagePullPolicy = before.Image, before.ImagePullPolicy
		}
		equal(t, "the rest of the pod", want.Spec, got.Spec)
	}
	equal(t, "images", []string{"local/app:0", "local/app:1", "local/app:0", "local/app:1", "local/app:1"}, images)
}

func TestInstrumentLabelsClaimTemplates(t *testing.T) {
	written := object("apps/v1", "StatefulSet", "db", "spec: {template: {spec: {"+plain+"}}, volumeClaimTemplates: [{metadata: {name: data, labels: {a: b}}}]}")
	set := must(decode[appsv1.StatefulSet](must(Instrument(parse(t, written), testInstrumentation()))(t)[0]))(t)
	equal(t, "labels", map[string]string{"a": "b", label.Run: "7"}, set.Spec.VolumeClaimTemplates[0].Labels)
}

func TestInstrumentFails(t *testing.T) {
	_, err := Instrument(parse(t, deployment("api", "containers: [{name: c, image: stranger}]")), testInstrumentation())
	if err == nil || !strings.Contains(err.Error(), "no image was built or resolved for stranger") {
		t.Errorf("an unknown image gave %v", err)
	}
	_, err = Instrument(parse(t, object("v1", "Node", "a", "")), testInstrumentation())
	finding, _ := verdict.AsFinding(err)
	equal(t, "a refused object", verdict.ObjectRefused, finding.Code)
}

func TestInstrumentServices(t *testing.T) {
	objects := must(Instrument(parse(t,
		service("a", "type: LoadBalancer, clusterIP: 10.0.0.9, externalTrafficPolicy: Local, healthCheckNodePort: 30001, selector: {app: a}, ports: [{port: 80, nodePort: 30080}]"),
		service("b", "clusterIP: None"),
	), testInstrumentation()))(t)
	equal(t, "a load balancer",
		corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, Selector: map[string]string{"app": "a"}, Ports: []corev1.ServicePort{{Port: 80}}},
		must(decode[corev1.Service](objects[0]))(t).Spec)
	equal(t, "headless", corev1.ClusterIPNone, must(decode[corev1.Service](objects[1]))(t).Spec.ClusterIP)
}

func TestInstrumentRenames(t *testing.T) {
	const before = "db.prod:5432,db.prod db-0.db.prod.svc.cluster.local. db.prod.example.com settings.prod prod db.production"
	const after = "db.run:5432,db.run db-0.db.run.svc.cluster.local. db.prod.example.com settings.prod prod db.production"
	objects := must(Instrument(parse(t,
		service("db", ""),
		deployment("api", "containers: [{name: c, image: app, args: ['"+before+"'], env: [{name: DB, value: '"+before+"'}]}]"),
		object("v1", "ConfigMap", "a", "data: {k: '"+before+"'}"),
		object("v1", "Secret", "a", "data: {k: "+base64.StdEncoding.EncodeToString([]byte(before))+"}, stringData: {s: '"+before+"'}"),
		binding("ClusterRole", "view", "kind: ServiceAccount, name: app, namespace: prod"),
	), testInstrumentation()))(t)
	c := must(objects[1].Template())(t).Spec.Containers[0]
	secret := must(decode[corev1.Secret](objects[3]))(t)
	equal(t, "texts", slices.Repeat([]string{after}, 5), []string{
		c.Args[0], c.Env[0].Value, must(decode[corev1.ConfigMap](objects[2]))(t).Data["k"], string(secret.Data["k"]), secret.StringData["s"],
	})
	equal(t, "subject", "run", must(decode[rbacv1.RoleBinding](objects[4]))(t).Subjects[0].Namespace)
}

func TestPodsTrustHostsAndKeepAnAuthorityOfTheirOwn(t *testing.T) {
	inst := testInstrumentation()
	inst.Project.Witnesses = map[string]scenarios.Witness{"payments": {Hosts: []string{"pay.example"}}}
	written := parse(t, deployment("worker", `containers: [{name: main, image: app, envFrom: [{secretRef: {name: own}}]}]`))
	pod := must(must(Instrument(written, inst))(t)[0].Template())(t).Spec
	c := pod.Containers[0]
	// Kubernetes lets env win over envFrom, and a later source over an earlier one.
	equal(t, "variables that would win", 0, len(c.Env))
	equal(t, "the order", []string{trustName, "own"}, []string{c.EnvFrom[0].ConfigMapRef.Name, c.EnvFrom[1].SecretRef.Name})
	values, _, _ := unstructured.NestedStringMap(must(Trust("", inst))(t).Object, "data")
	equal(t, "Node.js", c.VolumeMounts[0].MountPath+"/ca.pem", values["NODE_EXTRA_CA_CERTS"])
	equal(t, "the volume", must(Trust("", inst))(t).GetName(), pod.Volumes[0].ConfigMap.Name)
}

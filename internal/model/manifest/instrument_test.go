package manifest

import (
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func testInstrumentation() Instrumentation {
	return Instrumentation{
		Project:   scenarios.Project{Deploy: scenarios.Deploy{Namespace: "prod"}},
		Images:    map[string]Image{"docker.io/library/app": {Reference: "local/app:1"}, "app:old": {Reference: "local/app:0"}},
		RigImage:  Image{Reference: "local/rig:1"},
		Namespace: "run",
		Labels:    map[string]string{RunLabel: "7"},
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
	inst.Rigged = []scenarios.Workload{worker}
	objects := must(Instrument(written, inst))(t)
	equal(t, "the input", parse(t, documents...), written)

	for _, o := range objects {
		template := must(o.Template())(t)
		equal(t, "namespace", "run", o.GetNamespace())
		equal(t, "labels", []string{"7", "7"}, []string{o.GetLabels()[RunLabel], template.Labels[RunLabel]})
		equal(t, "workload", o.String(), template.Annotations[WorkloadAnnotation])
		for _, c := range containers(&template.Spec) {
			equal(t, "pull policy", corev1.PullNever, c.ImagePullPolicy)
		}
	}
	rigged, spared := must(objects[0].Template())(t).Spec, must(objects[1].Template())(t).Spec
	var images []string
	for _, c := range containers(&rigged) {
		images = append(images, c.Image)
	}
	equal(t, "images", []string{"local/rig:1", "local/app:0", "local/app:1"}, images)
	equal(t, "shared processes", []*bool{new(true), nil}, []*bool{rigged.ShareProcessNamespace, spared.ShareProcessNamespace})
	equal(t, "the rig's resources", rigged.Containers[0].Resources, rigged.InitContainers[0].Resources)
	equal(t, "mounts", []corev1.VolumeMount{
		{Name: "shakedown-rig-bin", MountPath: rigBinDir, ReadOnly: true}, {Name: "shakedown-rig-state", MountPath: rigStateDir},
	}, rigged.Containers[0].VolumeMounts)
	equal(t, "what the others pay", []int{0, 1}, []int{len(spared.Volumes), len(spared.InitContainers)})
}

func TestAVictimsReplicasGetTheRigAndKeepTheirOwnProcesses(t *testing.T) {
	inst := testInstrumentation()
	inst.Victims = []scenarios.Workload{worker}
	for replicas, want := range map[string]int{"1": 0, "2": 1} {
		written := object("apps/v1", "Deployment", "worker", "spec: {replicas: "+replicas+", template: {spec: {"+plain+"}}}")
		pod := must(must(Instrument(parse(t, written), inst))(t)[0].Template())(t).Spec
		equal(t, "installers with "+replicas+" replicas", want, len(pod.InitContainers))
		equal(t, "shared processes", nil, pod.ShareProcessNamespace)
	}
}

func TestInstrumentLabelsClaimTemplates(t *testing.T) {
	written := object("apps/v1", "StatefulSet", "db", "spec: {template: {spec: {"+plain+"}}, volumeClaimTemplates: [{metadata: {name: data, labels: {a: b}}}]}")
	set := must(decode[appsv1.StatefulSet](must(Instrument(parse(t, written), testInstrumentation()))(t)[0]))(t)
	equal(t, "labels", map[string]string{"a": "b", RunLabel: "7"}, set.Spec.VolumeClaimTemplates[0].Labels)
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

// reached follows a client's connection through its alias and the link's Service to the rig's route.
func reached(t *testing.T, written Objects, inst Instrumentation, client scenarios.Workload, host string, port int32) string {
	t.Helper()
	services := Objects(must(Harness(written, inst))(t)).Services()
	inst.LinkIPs = map[string]string{}
	for _, s := range services {
		inst.LinkIPs[s.Name] = "ip of " + s.Name
	}
	w, _ := Objects(must(Instrument(written, inst))(t)).Workload(client)
	alias, found := find(w.Template.Spec.HostAliases, func(a corev1.HostAlias) bool { return slices.Contains(a.Hostnames, host) })
	if !found {
		return "DNS"
	}
	s, found := find(services, func(s Service) bool { return inst.LinkIPs[s.Name] == alias.IP })
	if !found {
		return alias.IP
	}
	p, _ := find(s.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
	route, _ := find(must(Wire(written, inst.Project))(t).Routes, func(r Route) bool { return r.Port == p.TargetPort.IntValue() })
	return route.Name + " to " + route.Upstream + route.Witness
}

func TestLinks(t *testing.T) {
	written := parse(t,
		deployment("worker", plain), deployment("api", plain), statefulSet("db", "1"),
		service("nats", "ports: [{port: 4222}, {port: 8222}, {port: 6222}]"), service("db", "clusterIP: None"),
	)
	models := scenarios.Address{Host: "models.example.com", Port: 443}
	inst := testInstrumentation()
	inst.Egress = []Endpoint{{Address: models, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}}
	inst.Project.Egress = []scenarios.Address{models, {Host: models.Host, Port: 80}}
	inst.Project.Witnesses = map[string]scenarios.Witness{"payments": {}}
	inst.Project.Links = map[string]scenarios.Link{
		"consume": link("nats", 4222, worker), "monitor": link("nats.prod", 8222, worker), "publish": link("nats", 4222, api),
		"store": link("db", 5432, worker, api), "pay": link("payments", 80, worker), "infer": link(models.Host, 443, worker),
	}
	for _, tt := range []struct {
		client scenarios.Workload
		host   string
		port   int32
		want   string
	}{
		{worker, "nats", 4222, "consume to nats:4222"},
		{worker, "nats.run", 4222, "consume to nats:4222"},
		{worker, "nats.run.svc", 4222, "consume to nats:4222"},
		{worker, "nats.run.svc.cluster.local", 8222, "monitor to nats:8222"},
		{worker, "nats", 6222, "through-nats-6222 to nats:6222"},
		{api, "nats", 4222, "publish to nats:4222"},
		{api, "nats", 8222, "through-nats-8222 to nats:8222"},
		{worker, "db", 5432, "store to db:5432"},
		{api, "db-0.db.run.svc", 5432, "store to db:5432"},
		{worker, "payments", 80, "pay to payments"},
		{api, "payments", 80, "DNS"},
		{worker, models.Host, 443, "infer to models.example.com:443"},
		{worker, models.Host, 80, "through-models.example.com-80 to models.example.com:80"},
		{api, models.Host, 443, "192.0.2.1"},
	} {
		equal(t, tt.client.String()+" to "+tt.host, tt.want, reached(t, written, inst, tt.client, tt.host, tt.port))
	}
	if _, err := Instrument(written, inst); err == nil {
		t.Error("links with no addresses were left out in silence")
	}
}

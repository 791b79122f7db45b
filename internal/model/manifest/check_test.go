package manifest

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/scenarios"
)

func role(groups, resources, verbs string) string {
	return object(rbacGroup+"/v1", "Role", "app", "rules: [{apiGroups: ["+groups+"], resources: ["+resources+"], verbs: ["+verbs+"]}]")
}

func binding(kind, name, subject string) string {
	return object(rbacGroup+"/v1", "RoleBinding", "app", "roleRef: {kind: "+kind+", name: "+name+"}, subjects: [{"+subject+"}]")
}

func expectRefusal(t *testing.T, refusals []Refusal, want string) {
	t.Helper()
	if want == "" && len(refusals) == 0 {
		return
	}
	if want == "" || len(refusals) != 1 || !strings.Contains(refusals[0].Error(), want) {
		t.Errorf("want a refusal with %q, got %v", want, refusals)
	}
}

func TestCheckObjects(t *testing.T) {
	const account = "kind: ServiceAccount, name: app"
	project := scenarios.Project{
		Deploy:    scenarios.Deploy{Namespace: "prod"},
		Witnesses: map[string]scenarios.Witness{"payments": {}},
		Secrets:   map[string]map[string]scenarios.SecretSource{"database": {"password": {}}},
	}
	for _, tt := range []struct{ name, document, want string }{
		{"a plain workload", deployment("api", plain), ""},
		{"the written namespace", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: prod}}", ""},
		{"another namespace", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: kube-system}}", "deploy/app.yaml: configmap/a: it is aimed at the namespace kube-system"},
		{"cluster-scoped", object("v1", "Namespace", "prod", ""), "namespace/prod: it is cluster-scoped"},
		{"unknown scope", object("cert-manager.io/v1", "Certificate", "a", ""), "not among those known"},
		{"a known kind in another group", object("serving.knative.dev/v1", "Service", "a", ""), "not among those known"},
		{"no name", "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-}}", "needs a metadata.name"},
		{"twice", service("taken", ""), "also defined in deploy/app.yaml"},
		{"the rig's name", service("shakedown-link-1", ""), "are the harness's"},
		{"the rig's label in a selector", service("a", "selector: {shakedown.dev/rig: 'true'}"), "under shakedown.dev/"},
		{"the rig's label in an expression", object("networking.k8s.io/v1", "NetworkPolicy", "a", "spec: {podSelector: {matchExpressions: [{key: shakedown.dev/rig, operator: Exists}]}}"), "under shakedown.dev/"},
		{"the tests' account", deployment("a", plain+", serviceAccountName: shakedown-e2e"), "its pods use shakedown-e2e"},
		{"a witness's name", service("payments", ""), "a witness answers to the same name"},
		{"a workload named like a witness", deployment("payments", plain), ""},
		{"a generated Secret's name", object("v1", "Secret", "database", ""), "makes a Secret of the same name"},
		{"ExternalName", service("a", "type: ExternalName, externalName: db.example.com"), "ExternalName"},
		{"externalIPs", service("a", "externalIPs: [192.0.2.1]"), "externalIPs"},
		{"Endpoints", object("v1", "Endpoints", "a", ""), "written endpoints"},
		{"EndpointSlice", object("discovery.k8s.io/v1", "EndpointSlice", "a", ""), "written endpoints"},
		{"a misspelt pod field", deployment("a", "containers: [{name: c, image: app, comand: [x]}]"), `unknown field "spec.containers[0].comand"`},
		{"the node's network", deployment("a", plain+", hostNetwork: true"), "neither fenced nor observed"},
		{"a policy's type", policy("podSelector: {}, policyTypes: [ingress]"), "write Ingress or Egress"},
		{"a policy's protocol", policy("podSelector: {}, ingress: [{ports: [{protocol: ICMP}]}]"), "write TCP, UDP or SCTP"},
		{"a policy's selector", policy("podSelector: {matchExpressions: [{key: a, operator: Is}]}"), "a selector is not valid"},
		{"no template", object("apps/v1", "Deployment", "a", "spec: {}"), "no pod template"},
		{"no containers", deployment("a", ""), "no containers"},
		{"no image", deployment("a", "containers: [{name: c}]"), "not an image reference"},
		{"reading", role("''", "pods, pods/log, services", "get, list, watch"), ""},
		{"leader election", role("coordination.k8s.io", "leases", "get, create, update"), ""},
		{"exec", role("''", "pods/exec", "create"), "create on pods/exec"},
		{"port-forward by websocket", role("''", "pods/portforward", "get"), "get on pods/portforward"},
		{"making pods", role("''", "pods", "create"), "create on pods"},
		{"lifting the fence", role("networking.k8s.io", "networkpolicies", "delete"), "delete on networkpolicies"},
		{"a wildcard subresource", role("''", "'*/exec'", "get"), "wildcard"},
		{"a wildcard verb", role("''", "configmaps", "'*'"), "wildcard"},
		{"binding view", binding("ClusterRole", "view", account+", namespace: prod"), ""},
		{"binding edit", binding("ClusterRole", "edit", account), "binds the ClusterRole edit"},
		{"binding the tests' role", binding("Role", "shakedown-e2e", account), "not in the manifests"},
		{"binding for everyone", binding("ClusterRole", "view", "kind: Group, name: 'system:authenticated'"), "grants rights to the Group"},
		{"binding for another namespace", binding("ClusterRole", "view", account+", namespace: other"), "grants rights"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			expectRefusal(t, Check(parse(t, service("taken", ""), tt.document), project), tt.want)
		})
	}
}

func TestCheckOwnNames(t *testing.T) {
	expectRefusal(t, Check(nil, scenarios.Project{Witnesses: map[string]scenarios.Witness{"shakedown-link-1": {}}}), "shakedown.yaml: witness shakedown-link-1")
	expectRefusal(t, Check(nil, scenarios.Project{Secrets: map[string]map[string]scenarios.SecretSource{"My_Secret": nil}}), "secret My_Secret")
}

func TestCheckLinks(t *testing.T) {
	objects := parse(t,
		deployment("worker", plain),
		deployment("api", plain+", hostAliases: [{ip: 192.0.2.1, hostnames: [nats.prod]}]"),
		service("nats", "ports: [{port: 4222}]"),
		service("dns", "ports: [{port: 53}, {port: 53, protocol: UDP}]"),
		service("kafka", "clusterIP: None"), statefulSet("kafka", "3"),
		service("db", "clusterIP: None"), statefulSet("db", "1"),
	)
	for _, tt := range []struct {
		name string
		link scenarios.Link
		want string
	}{
		{"a full name", link("db.prod.svc.cluster.local", 5432, worker), ""},
		{"an outside host", link("models.example.com", 443, worker), ""},
		{"an outside port that is not allowed", link("models.example.com", 80, worker), "no Service, workload, witness or egress"},
		{"another namespace", link("nats.other", 4222, worker), "no Service, workload, witness or egress"},
		{"an address", link("192.0.2.1", 443, worker), "no Service, workload, witness or egress"},
		{"a workload", link("statefulset/kafka", 9093, worker), ""},
		{"no such workload", link("statefulset/x", 9093, worker), "shakedown.yaml: link tried: statefulset/x is not in"},
		{"UDP beside it", link("dns", 53, worker), ""},
		{"pods with their own names", link("kafka", 9092, worker), ""},
		{"a pod's own name", link("db", 5432, scenarios.Workload{Kind: "StatefulSet", Name: "db"}), ""},
		{"the client's own alias", link("nats", 4222, api), ""},
		{"covered twice", link("nats", 4222, worker), ""},
		{"no such port", link("nats", 1, worker), "no TCP port 1"},
		{"no such witness port", link("payments", 8080, worker), "listens on port 80"},
		{"no such client", link("nats", 4222, scenarios.Workload{Kind: "Deployment", Name: "x"}), "deployment/x is not in"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			expectRefusal(t, Check(objects, scenarios.Project{
				Deploy:    scenarios.Deploy{Namespace: "prod"},
				Witnesses: map[string]scenarios.Witness{"payments": {}},
				Egress:    []scenarios.Address{{Host: "models.example.com", Port: 443}},
				Links:     map[string]scenarios.Link{"broker": link("nats", 4222, worker), "tried": tt.link},
			}), tt.want)
		})
	}
}

//go:build real

package kube

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/rig"
)

const refused, dropped = "connection refused", "timeout"

func peerImage(t *testing.T) cluster.Image {
	program := filepath.Join(t.TempDir(), "peer")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/peer")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the peer: %v\n%s", err, output)
	}
	return must(image.FromBinary("peer", "/peer", must(os.ReadFile(program))(t), runtime.GOARCH))(t).Image
}

func peerService(name string) string {
	return `{apiVersion: v1, kind: Service, metadata: {name: ` + name + `}, spec: {selector: {app: ` + name + `}, ports: [{name: closed, port: 9},
		{name: scripted, port: 7000}, {name: datagrams, port: 7000, protocol: UDP}, {name: silent, port: 7001}, {name: plain, port: 8080}, {name: secure, port: 8443}]}}`
}

// peers are the pods a, b and c, each behind a Service, and the Service nobody. Pod c has so few ports that its
// connections to two hosts often share one. They have another host name, or /etc/hosts would hide their own Service.
func peers(t *testing.T, peer cluster.Image, more ...string) Deployment {
	documents := append(more, peerService("nobody"))
	for name, sysctls := range map[string]string{"a": "", "b": "", "c": "{name: net.ipv4.ip_local_port_range, value: 40000 41999}"} {
		documents = append(documents, peerService(name), fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}}, spec: {
			hostname: peer, terminationGracePeriodSeconds: 1, securityContext: {sysctls: [%s]}, containers: [{name: main, image: %q, env: [{name: NAME, value: %[1]s}],
			readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}}]}}`, name, sysctls, peer.Reference))
	}
	d := candidate(t, strings.Join(documents, "\n---\n"))
	d.Plan.Images[peer.Reference] = peer
	return d
}

// standBy creates a candidate's objects exactly as they are written, and tells the rig nothing.
func standBy(t *testing.T, d Deployment) *Namespace {
	n := open(t)
	for _, pods := range []bool{false, true} {
		for _, o := range d.Objects {
			if o.MakesPods() == pods {
				must(n.create(t.Context(), o))(t)
			}
		}
	}
	waitFor(t, n, func() bool { return countReady(n.all()) == 3 })
	for _, name := range []string{"a", "b", "c"} {
		clustertest.Eventually(t, "service "+name, func() error {
			if got := call(t, n, "a", "dial", name+":8080"); got != "connected" {
				return fmt.Errorf("got %s", got)
			}
			return nil
		})
	}
	return n
}

// call has a pod make one of the peer's calls.
func call(t *testing.T, n *Namespace, pod, kind, host string) string {
	t.Helper()
	output := must(n.Exec(t.Context(), pod, "", []string{"/peer", kind, host}, nil))(t)
	return string(output.Stdout) + string(output.Stderr)
}

func addressOf(n *Namespace, name string) string {
	pod, _ := n.Pod(name)
	return pod.Status.PodIP
}

// A crew runs subtests side by side. It is not held to the number of CPUs, since they mostly wait.
type crew struct {
	*testing.T
	sync.WaitGroup
}

func (c *crew) run(name string, test func(*testing.T)) { c.Go(func() { c.Run(name, test) }) }

// The first Job passes only if its very first packet is fenced, and the second only if its very first packet gets through.
func firstPackets(peer cluster.Image) (jobs []string) {
	for name, args := range map[string]string{"fenced": `fenced, "$(KUBERNETES_SERVICE_HOST):443"`, "migration": `dial, "$(A_SERVICE_HOST):8080"`} {
		jobs = append(jobs, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never,
			containers: [{name: main, image: %q, args: [%s]}]}}}}`, name, peer.Reference, args))
	}
	return jobs
}

var policies = []string{
	`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: b}, spec: {podSelector: {matchLabels: {app: b}},
		ingress: [{from: [{podSelector: {matchLabels: {app: a}}}], ports: [{port: 7000}]}]}}`,
	`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: c}, spec: {podSelector: {matchLabels: {app: c}}, policyTypes: [Egress],
		egress: [{to: [{podSelector: {}}], ports: [{port: 7000}]}]}}`,
}

func TestNetwork(t *testing.T) {
	t.Parallel()
	peer := peerImage(t)
	connect(t)
	clustertest.Import(t, peer)
	d, guarded := peers(t, peer), peers(t, peer, append(firstPackets(peer), policies...)...)
	for i := range guarded.Objects {
		guarded.Objects[i].Awaited = true
	}
	guarded.Objects[0].Wave, guarded.Objects[1].Wave = 1, 1
	// A pod from before the enrolment is a stranger to the rig, and the node's own firewall lets it through.
	watched := open(t)
	clustertest.Start(t, clustertest.Client(t), clustertest.Pod(watched.Name(), "stranger", peer))
	deployTo(t, watched, d)
	neighbour := deploy(t, guarded)
	bystander := standBy(t, peers(t, peer))

	c := &crew{T: t}
	c.run("transparency", func(t *testing.T) { testTransparency(t, watched, bystander) })
	c.run("fence", func(t *testing.T) { testFence(t, watched, neighbour, bystander) })
	c.run("policies", func(t *testing.T) { testPolicies(t, neighbour) })
	c.Wait()

	t.Run("a crowd", func(t *testing.T) {
		controls := rigOf(t, watched, d)
		// A refused call must leave nothing behind that a later one from the same port could be taken for.
		equal(t, "refusals", refused, call(t, watched, "c", "refusals", "b"))
		check(t, controls.Recount(t.Context(), "crowd"))
		equal(t, "answers from itself", "map[c: HTTP/1.1 from c:500]", call(t, watched, "c", "crowd", "c"))
		for _, n := range []*Namespace{bystander, watched} {
			equal(t, "answers", "map[a: HTTP/1.1 from a:500 b: HTTP/1.1 from b:500]", call(t, n, "c", "crowd", "a b"))
		}
		callees := map[string]int{}
		for _, x := range must(controls.Traffic(t.Context()))(t).Exchanges {
			callees[x.Summary+" to "+x.Callee]++
		}
		equal(t, "the record", map[string]int{"GET /a to a": 500, "GET /b to b": 500, "GET /c to c": 500}, callees)
	})
	t.Run("the first packets are in the record", func(t *testing.T) {
		outcomes := map[string]string{}
		for _, x := range must(rigOf(t, neighbour, guarded).Traffic(t.Context()))(t).Exchanges {
			outcomes[x.From] = x.Outcome
		}
		equal(t, "the fenced Job's call", traffic.Fenced, outcomes["job/fenced"])
	})
}

func testTransparency(t *testing.T, watched, bystander *Namespace) {
	c := &crew{T: t}
	defer c.Wait()
	for kind, want := range map[string]string{
		"refusal":            refused,
		"silence":            dropped,
		"callee resets":      "last words, connection reset by peer",
		"caller resets":      "connection reset by peer",
		"caller half-closes": "intact",
		"callee half-closes": "intact",
		"back-pressure":      "timeout, resumed, intact",
		"addresses":          "source true, destination true",
		"idle":               "segments here 0, there 0",
		"datagram":           "echo",
		"websocket":          "GET / HTTP/1.1 and more",
		"tls":                "HTTP/2.0 from b",
		"http2":              "HTTP/2.0 from b",
	} {
		for way, n := range map[string]*Namespace{"with the rig": watched, "without": bystander} {
			for by, host := range map[string]string{"by name": "b", "by address": addressOf(n, "b")} {
				c.run(kind+"/"+way+"/"+by, func(t *testing.T) { equal(t, "what the caller saw", want, call(t, n, "a", kind, host)) })
			}
		}
	}
	for _, n := range []*Namespace{watched, bystander} {
		equal(t, "a Service with no endpoints", refused, call(t, n, "a", "dial", "nobody:8080"))
		equal(t, "a Service that leads to its caller", "HTTP/2.0 from a", call(t, n, "a", "http2", "a"))
		equal(t, "PID 1", "/peer", call(t, n, "a", "surroundings", "pid1"))
	}
	for aspect, sample := range map[string]string{"mounts": "/etc/hosts", "variables": "NOBODY_SERVICE_HOST", "hosts": "localhost"} {
		want := call(t, bystander, "a", "surroundings", aspect)
		if equal(t, aspect, want, call(t, watched, "a", "surroundings", aspect)); !strings.Contains(want, sample) {
			t.Errorf("the %s lack %s: %s", aspect, sample, want)
		}
	}
}

// The rig refuses what it stops. What a bystander sends never reaches it, since the native node drops that.
func testFence(t *testing.T, watched, neighbour, bystander *Namespace) {
	c := &crew{T: t}
	defer c.Wait()
	for _, tt := range []struct {
		name, pod string
		from, to  *Namespace
		want      string
	}{
		{"to a neighbour", "a", watched, neighbour, refused},
		{"from a neighbour", "a", neighbour, watched, refused},
		{"to a bystander", "a", watched, bystander, refused},
		{"from a bystander", "a", bystander, watched, dropped},
		{"from a stranger", "stranger", watched, watched, refused},
	} {
		for by, host := range map[string]string{"by name": "a." + tt.to.Name(), "by address": addressOf(tt.to, "a")} {
			c.run(tt.name+"/"+by, func(t *testing.T) {
				equal(t, "from its own namespace", "connected", call(t, tt.to, "b", "dial", host+":8080"))
				equal(t, "a connection", tt.want, call(t, tt.from, tt.pod, "knock", host+":8080"))
				equal(t, "a datagram", tt.want, call(t, tt.from, tt.pod, "datagram", host))
			})
		}
	}
	equal(t, "to a stranger", refused, call(t, watched, "a", "dial", addressOf(watched, "stranger")+":8080"))
	// The API server's own address is the node's.
	for _, address := range must(watched.client.apiServer(t.Context()))(t) {
		equal(t, "from a bystander to the node", "connected", call(t, bystander, "a", "dial", address.String()))
		equal(t, "to the node", refused, call(t, watched, "a", "dial", address.String()))
	}
	pod, _ := watched.Pod("a")
	controls := func(host string) string { return net.JoinHostPort(host, strconv.Itoa(rig.ControlPort)) }
	equal(t, "to the rig's controls", refused, call(t, watched, "a", "dial", controls(pod.Status.HostIP)))
	equal(t, "to the rig's controls on loopback", refused, call(t, watched, "a", "dial", controls("127.0.0.1")))
	equal(t, "from a bystander to the rig's controls", dropped, call(t, bystander, "a", "knock", controls(pod.Status.HostIP)))
}

func testPolicies(t *testing.T, n *Namespace) {
	a, b, c := addressOf(n, "a"), addressOf(n, "b"), addressOf(n, "c")
	for _, tt := range []struct{ why, from, kind, to, want string }{
		{"ingress allows it", "a", "dial", "b:7000", "connected"},
		{"ingress allows it by address", "a", "dial", b + ":7000", "connected"},
		{"ingress names another port", "a", "dial", "b:8080", refused},
		{"ingress names another protocol", "a", "datagram", b, refused},
		{"ingress names another caller", "c", "dial", b + ":7000", refused},
		{"egress allows it", "c", "dial", a + ":7000", "connected"},
		{"egress names another port", "c", "dial", a + ":8080", refused},
		{"no policy governs these directions", "b", "dial", c + ":8080", "connected"},
	} {
		equal(t, tt.why, tt.want, call(t, n, tt.from, tt.kind, tt.to))
	}
	if got := call(t, n, "c", "dial", "a:7000"); !strings.Contains(got, "lookup a") {
		t.Errorf("want no DNS for a pod whose egress leaves it out, got %s", got)
	}
}

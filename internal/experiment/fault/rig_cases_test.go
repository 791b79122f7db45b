//go:build real

package fault

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

var peers = scenarios.Workload{Kind: "StatefulSet", Name: "peers"}

func sidecarURL(pod kube.Pod, path string) string {
	return "http://" + pod.Status.PodIP + ":8081" + path
}

func peersAndSidecars(b *bench) {
	links := maps.Clone(b.deployment.Plan.Project.Links)
	links["peers"] = scenarios.Link{From: []scenarios.Workload{peers}, To: scenarios.Address{Host: peers.String(), Port: 8080}}
	links["app"] = scenarios.Link{From: []scenarios.Workload{peers}, To: scenarios.Address{Host: "app", Port: 8080}}
	b.deployment.Plan.Project.Links = links
	b.apply(objects(b.T, "testdata/peers.yaml")...)
	first, _ := b.Namespace.Pod("peers-0")
	second, _ := b.Namespace.Pod("peers-1")
	for _, url := range []string{urlOf(second, "/lamp"), sidecarURL(second, "/lamp"), "http://peers-1.peers:8080/lamp"} {
		clustertest.Eventually(b.T, url, func() error {
			if got, err := b.get(sidecarURL(first, "/call?"+url), time.Minute); got != "0" {
				return errors.Join(fmt.Errorf("got %q", got), err)
			}
			return nil
		})
	}
	linksCatchAnyAddress(b, first, second)
	sidecarCannotEndAPause(b, second)
	gateFindsTheSidecar(b, second, first)
}

func linksCatchAnyAddress(b *bench, first, second kube.Pod) {
	byName, byAddress, toApp := "/call?http://peers-1.peers:8080/lamp", "/call?"+urlOf(second, "/lamp"), "/call?"+urlOf(b.pod(), "/lamp")
	p := b.inject(scenarios.Fault{Kind: scenarios.Network, Link: []string{"peers"}, Down: true})
	b.expectAt(urlOf(first, byName), "lost")
	b.expectAt(urlOf(first, byAddress), "lost")
	b.expectAt(urlOf(second, "/call?"+urlOf(first, "/lamp")), "lost")
	// Another port, another callee and another caller are not the link's.
	b.expectAt(urlOf(first, "/call?"+sidecarURL(second, "/lamp")), "0")
	b.expectAt(urlOf(first, toApp), "0")
	b.expect(byAddress, "0")
	b.prove("confirm", Confirm, p, "")
	b.prove("restore", Restore, p, "")

	// This link names a Service, which the call goes around, on a connection that is open already.
	p = b.inject(scenarios.Fault{Kind: scenarios.Network, Link: []string{"app"}, Toxic: specimens[scenarios.Network].spec.Toxic})
	b.expectAt(urlOf(first, toApp), "lost")
	b.expectAt(urlOf(first, byName), "0")
	b.prove("confirm", Confirm, p, "")
	b.prove("restore", Restore, p, "")
	b.expectAt(urlOf(first, toApp), "0")
}

func sidecarCannotEndAPause(b *bench, pod kube.Pod) {
	p, err := Prepare(b.ctx, b.Env, scenarios.Fault{Kind: scenarios.ProcessPause, Target: peers}, "pause", Choice{Pod: pod.Name})
	must(b.T, err)
	must(b.T, Inject(b.ctx, b.Env, p))
	b.expectAt(sidecarURL(pod, "/continue"), "1")
	b.expectSilence(urlOf(pod, "/lamp"))
	b.prove("confirm", Confirm, p, "")
	b.prove("restore", Restore, p, "")
	b.expectAt(urlOf(pod, "/lamp"), "0")
}

// The default victim would be the main container of the oldest pod.
func gateFindsTheSidecar(b *bench, caller, callee kube.Pod) {
	link, err := b.Candidate.Link(b.Candidate.Project.Links["peers"], b.Objects)
	must(b.T, err)
	must(b.T, b.Rig.Arm(b.ctx, rig.GateRequest{ID: "gate", Link: &link, Call: 1, Match: `summary.contains("/lamp/up")`}))
	b.expectAt(urlOf(caller, "/call?"+urlOf(callee, "/lamp")), "0")
	go func() { _, _ = b.get(sidecarURL(caller, "/call?"+urlOf(callee, "/lamp/up")), time.Minute) }()
	gate, err := b.Rig.Await(b.ctx, "gate")
	must(b.T, err)
	choice := Choice{Pod: caller.Name, Container: caller.ContainerWith(gate.Container)}
	if !gate.Holding || gate.Caller != string(caller.UID) || gate.Callee != string(callee.UID) || choice.Container != "sidecar" {
		b.Fatalf("want the sidecar of %s held, got %+v", caller.Name, gate)
	}
	b.expectAt(urlOf(callee, "/lamp"), "1")

	p, err := Prepare(b.ctx, b.Env, scenarios.Fault{Kind: scenarios.ContainerKill, Target: peers, AnyContainer: true}, "kill", choice)
	must(b.T, err)
	must(b.T, Inject(b.ctx, b.Env, p))
	if gate, err = b.Rig.Release(b.ctx, "gate"); err != nil || gate.Held {
		b.Fatalf("want the caller gone, got %+v, %v", gate, err)
	}
	b.prove("confirm", Confirm, p, "")
	b.prove("restore", Restore, p, "")
	now, _ := b.Namespace.Pod(caller.Name)
	if main, _ := now.Container("main"); p.Victim.Container != "sidecar" || main.RestartCount != 0 || b.tally(peers) != (kube.Tally{Restarts: 1}) {
		b.Fatalf("want only the sidecar killed, got %+v and %+v", p.Victim, b.tally(peers))
	}
}

func oomKillsAreCounted(b *bench) {
	want := func(what string, tally kube.Tally) {
		b.Helper()
		b.settle()
		if got := b.tally(app); got != tally {
			b.Fatalf("after %s: want %+v, got %+v", what, tally, got)
		}
	}
	p := b.inject(specimens[scenarios.ContainerKill].spec)
	b.prove("confirm", Confirm, p, "")
	b.prove("restore", Restore, p, "")
	want("our own kill", kube.Tally{Restarts: 1})

	victim := b.containerID()
	_, _ = b.get(urlOf(b.pod(), "/hog"), time.Minute)
	b.awaitOOMKill(victim)
	must(b.T, b.Namespace.WaitFor(b.ctx, func() bool { return b.containerID() != victim }))
	want("a kill of the main process", kube.Tally{Restarts: 2, OOMKills: 1})

	// On cgroup v2 the kernel kills the parent too.
	after, victim := kube.Tally{Restarts: 2, OOMKills: 2}, b.containerID()
	if end, err := b.get(urlOf(b.pod(), "/hog/child"), time.Minute); err != nil {
		b.awaitOOMKill(victim)
		after.Restarts++
	} else if end != "signal: killed" {
		b.Fatalf("the child ended with %s", end)
	}
	want("a kill of a child", after)
	b.replacePods()
	want("the pod's deletion", after)
}

func livenessEndsAPause(b *bench) {
	probed := scenarios.Workload{Kind: "Deployment", Name: "probed"}
	b.apply(objects(b.T, "testdata/probed.yaml")...)
	p := b.inject(scenarios.Fault{Kind: scenarios.ProcessPause, Target: probed})
	b.prove("confirm", Confirm, p, "")
	clustertest.Eventually(b.T, "the kubelet to restart the paused container", func() error {
		must(b.T, Renew(b.ctx, b.Env, p))
		if status, _ := b.Namespace.Pods(probed)[0].Container(""); status.ContainerID == p.Victim.ContainerID || !status.Ready {
			return fmt.Errorf("it is %+v", status.State)
		}
		return nil
	})
	if _, replaced := b.prove("restore", Restore, p, "").Facts["replacement_container_id"]; !replaced || b.tally(probed) != (kube.Tally{Restarts: 1}) {
		b.Fatalf("want one restart in the proof and the tally, got %+v", b.tally(probed))
	}
}

func ordersStayInTheirNamespace(b *bench) {
	other := deploy(b.T, b.deployment)
	victim := other.prepare(specimens[scenarios.Memory].spec).Victim
	for _, effect := range []rig.Effect{rig.Kill, rig.Pause, rig.Ballast} {
		for _, pod := range []string{victim.PodUID, string(b.pod().UID)} {
			_, err := b.Rig.Container(b.ctx, rig.Order{
				Verb: rig.Inject, ID: string(effect) + pod, Effect: effect, Pod: pod, Container: victim.ContainerID, Limit: victim.MemoryLimit, Headroom: []int64{0},
			})
			if problem, _ := errors.AsType[*rig.Problem](err); problem == nil || problem.Kind != rig.WrongTarget {
				b.Fatalf("%s: want a wrong target, got %v", effect, err)
			}
		}
	}
	mixed := rig.NewClient(b.client.DialRig, rig.Credentials{Instance: b.Rig.Instance(), Namespace: other.ref.UID, Token: b.deployment.RigToken})
	defer mixed.Close()
	_, err := mixed.Container(b.ctx, rig.Order{Verb: rig.Inject, ID: "kill", Effect: rig.Kill, Pod: victim.PodUID, Container: victim.ContainerID})
	wantCode(b.T, "an order with another namespace's token", err, verdict.TargetChanged)

	// Both namespaces have a link of this name, between workloads of these names.
	b.inject(scenarios.Fault{Kind: scenarios.Network, Link: []string{"target"}, Down: true})
	b.expect("/call", "lost")
	if other.whole(); other.containerID() != victim.ContainerID || other.ballasted() {
		b.Fatal("an order changed another namespace's pod")
	}
}

func TestAKilledRigLeavesNothing(t *testing.T) {
	d := candidate(t)
	b := deploy(t, d)
	container := b.containerID()
	toxic := b.inject(specimens[scenarios.Network].spec)
	b.expect("/call", "lost")
	ballast := b.inject(scenarios.Fault{Kind: scenarios.Memory, Target: app, Headroom: []scenarios.Bytes{16 << 20}})
	if !b.ballasted() {
		t.Fatal("the ballast is not charged to the container")
	}
	plans := []Plan{b.inject(specimens[scenarios.ProcessPause].spec), ballast, toxic}
	for _, p := range plans {
		b.prove("confirm", Confirm, p, "")
	}

	pod, err := b.client.RigPod(b.ctx)
	must(t, err)
	must(t, clustertest.Process(t, pod.Pod).Kill())
	for _, p := range plans {
		if proof := b.prove("restore", Restore, p, verdict.TargetChanged); proof.Summary == "" {
			t.Errorf("the restoration of %s has no proof", p.Spec.Kind)
		}
		wantCode(t, "renew", Renew(b.ctx, b.Env, p), verdict.TargetChanged)
		wantCode(t, "a late inject", Inject(b.ctx, b.Env, p), verdict.TargetChanged)
	}
	if b.ask("/lamp") != "0" || b.ballasted() || b.containerID() != container {
		t.Errorf("want the same container, awake and with its memory back; it uses %s bytes", b.ask("/usage"))
	}

	// The pod that the rig has lost stays fenced, and the next namespace has no toxic.
	if b.ask("/outside") != "false" {
		t.Error("a pod that nobody watches reached the API server")
	}
	deploy(t, d).whole()
}

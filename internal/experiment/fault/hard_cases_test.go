//go:build real

package fault

import (
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/cluster/clustertest"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

var hardCases = map[string]func(*bench){
	"a partition cuts only its two sides":     partitionCutsOnlyItsTwoSides,
	"a partition has a direction and a lease": partitionHasADirectionAndALease,
	"rig and leases":                          func(b *bench) { tunnelStaysInside(b); gateNamesTheCaller(b); leasesLapse(b) },
	"wrong targets":                           wrongTargets,
	"failed rollback":                         failedRollback,
	"ended early":                             endedEarly,
	"any count":                               scaleToAnyCount,
	"stateful set":                            statefulSet,
	"peers and sidecars":                      peersAndSidecars,
	"oom kills and liveness":                  func(b *bench) { oomKillsAreCounted(b); livenessEndsAPause(b) },
	"another namespace":                       ordersStayInTheirNamespace,
}

// Each scale is undone to the count that it found, so they nest.
func scaleToAnyCount(b *bench) {
	wantPods := func(want int) {
		b.Helper()
		if got := len(b.Namespace.Pods(app)); got != want {
			b.Fatalf("want %d pods, got %d", want, got)
		}
	}
	up := b.inject(scenarios.Fault{Kind: scenarios.Scale, Target: app, Replicas: new(3)})
	b.prove("confirm", Confirm, up, "")
	wantPods(3)
	down := b.inject(scenarios.Fault{Kind: scenarios.Scale, Target: app, Replicas: new(2)})
	b.prove("confirm", Confirm, down, "")
	wantPods(2)
	b.prove("restore", Restore, down, "")
	wantPods(3)
	b.prove("restore", Restore, up, "")
	wantPods(1)
	b.whole()
}

// A StatefulSet's new pod has the old one's name.
func statefulSet(b *bench) {
	store := scenarios.Workload{Kind: "StatefulSet", Name: "store"}
	b.apply(objects(b.T, "testdata/store.yaml")...)
	deletion := scenarios.Fault{Kind: scenarios.PodDelete, Target: store}
	late := b.prepare(deletion)

	p := b.inject(deletion)
	b.prove("confirm", Confirm, p, "")
	replacement := b.prove("restore", Restore, p, "").Facts["replacement_uid"].Text()
	must(b.T, Inject(b.ctx, b.Env, p))
	wantCode(b.T, "inject a stale plan", Inject(b.ctx, b.Env, late), verdict.TargetChanged)
	if pod, _ := b.Namespace.Pod(p.Victim.Pod); string(pod.UID) != replacement || b.mutations("delete", "pods") != 1 {
		b.Fatal("the pod that took the victim's name was deleted too")
	}

	for _, spec := range []scenarios.Fault{
		{Kind: scenarios.ConfigSkew, Target: store, Env: map[string]string{"COLOUR": "green"}},
		{Kind: scenarios.Scale, Target: store},
	} {
		p := b.inject(spec)
		b.prove("confirm", Confirm, p, "")
		b.prove("restore", Restore, p, "")
	}
}

func tunnelStaysInside(b *bench) {
	for _, host := range []string{b.pod().Status.HostIP, "127.0.0.1"} {
		if _, err := b.Rig.Dial(b.ctx, fmt.Sprintf("%s:%d", host, rig.ControlPort)); err == nil || errors.Is(err, rig.ErrUnreachable) {
			b.Fatalf("want the tunnel to refuse the rig's own address, got %v", err)
		}
	}
}

func gateNamesTheCaller(b *bench) {
	must(b.T, b.Rig.Arm(b.ctx, rig.GateRequest{ID: "gate", Witness: "target", Call: 1}))
	answer := make(chan string, 1)
	go func() {
		text, _ := b.get("http://app."+b.ref.Name+".svc:8080/call", time.Minute)
		answer <- text
	}()
	gate, err := b.Rig.Await(b.ctx, "gate")
	if err != nil || gate.Caller != string(b.pod().UID) {
		b.Fatalf("want the call from %s, got %+v, %v", b.pod().UID, gate, err)
	}
	if gate, err = b.Rig.Release(b.ctx, "gate"); err != nil || !gate.Held || <-answer != "42" {
		b.Fatalf("want the held call answered, got %+v, %v", gate, err)
	}
}

func leasesLapse(b *bench) {
	b.Lease = 3 * time.Second
	for _, spec := range []scenarios.Fault{
		{Kind: scenarios.Network, Link: []string{"target"}, Down: true},
		specimens[scenarios.ProcessPause].spec,
		{Kind: scenarios.Memory, Target: app, Headroom: []scenarios.Bytes{0}},
	} {
		p := b.prepare(spec)
		if err := Inject(b.ctx, b.Env, p); !errors.Is(err, errLapsed) {
			must(b.T, err)
		}
		clustertest.Eventually(b.T, "the lease to run out", func() error {
			if _, err := Confirm(b.ctx, b.Env, p); !errors.Is(err, errLapsed) {
				return errors.Join(errors.New("it has not lapsed"), err)
			}
			return nil
		})
		wantCode(b.T, "renew", Renew(b.ctx, b.Env, p), verdict.FaultLapsed)
		wantCode(b.T, "inject", Inject(b.ctx, b.Env, p), verdict.FaultLapsed)
		b.whole()
		if tally := b.tally(app); b.ballasted() || tally != (kube.Tally{}) {
			b.Fatalf("want the memory back and no kill, got %s bytes in use and %+v", b.ask("/usage"), tally)
		}
		b.prove("restore", Restore, p, verdict.FaultLapsed)
		b.prove("restore again", Restore, p, verdict.FaultLapsed)
	}
}

func wrongTargets(b *bench) {
	for _, spec := range []scenarios.Fault{
		{Kind: scenarios.PodDelete, Target: scenarios.Workload{Kind: "Deployment", Name: "absent"}},
		{Kind: scenarios.Scale, Target: scenarios.Workload{Kind: "StatefulSet", Name: "app"}},
		{Kind: scenarios.ContainerKill, Target: app, Container: "absent"},
		{Kind: scenarios.Network, Link: []string{"absent"}, Down: true},
	} {
		_, err := Prepare(b.ctx, b.Env, spec, "id", Choice{})
		wantCode(b.T, "prepare "+string(spec.Kind), err, verdict.TargetNotFound)
	}
	rigPod, err := b.client.RigPod(b.ctx)
	must(b.T, err)
	_, err = Prepare(b.ctx, b.Env, specimens[scenarios.PodDelete].spec, "id", Choice{Pod: rigPod.Name})
	wantCode(b.T, "prepare with a victim from elsewhere", err, verdict.TargetNotFound)

	misspelt := b.prepare(scenarios.Fault{
		Kind: scenarios.Network, Link: []string{"target"}, Toxic: &scenarios.Toxic{Type: "latency", Attributes: map[string]int64{"latncy": 1}},
	})
	wantCode(b.T, "inject a misspelt toxic", Inject(b.ctx, b.Env, misspelt), verdict.FaultNotActivated)
	misspelt.Namespace.UID = "another"
	wantCode(b.T, "inject a plan from another namespace", Inject(b.ctx, b.Env, misspelt), verdict.TargetChanged)

	// Inject must check for itself, since the target can change after Revalidate.
	stale := func(upset func(), names ...scenarios.FaultKind) {
		var plans []Plan
		for _, name := range names {
			plans = append(plans, b.prepare(specimens[name].spec))
		}
		upset()
		b.settle()
		container, deletions, patches := b.containerID(), b.mutations("delete", "pods"), b.mutations("patch", "deployments")
		for _, p := range plans {
			wantCode(b.T, "revalidate "+string(p.Spec.Kind), Revalidate(b.ctx, b.Env, p), verdict.TargetChanged)
			wantCode(b.T, "inject "+string(p.Spec.Kind), Inject(b.ctx, b.Env, p), verdict.TargetChanged)
		}
		b.whole()
		if b.containerID() != container || b.mutations("delete", "pods") != deletions ||
			b.mutations("patch", "deployments") != patches || b.mutations("create", "configmaps") != 0 {
			b.Fatal("a stale plan changed something")
		}
	}
	stale(b.restartContainer, scenarios.ContainerKill, scenarios.ProcessPause, scenarios.Memory)
	stale(b.recreateWorkload, scenarios.PodDelete, scenarios.Scale, scenarios.ConfigSkew, scenarios.ContainerKill)
}

// A fault with no lease can still be undone by someone else while it should be in force.
func endedEarly(b *bench) {
	p := b.inject(specimens[scenarios.Scale].spec)
	must(b.T, b.patchWorkload(`{"spec":{"replicas":1}}`))
	wantCode(b.T, "renew once scaled back", Renew(b.ctx, b.Env, p), verdict.FaultLapsed)
	b.prove("restore", Restore, p, "")

	p = b.inject(specimens[scenarios.ConfigSkew].spec)
	b.replacePods()
	wantCode(b.T, "renew without the extra pod", Renew(b.ctx, b.Env, p), verdict.FaultLapsed)
	b.prove("restore", Restore, p, "")
	wantCode(b.T, "renew after the restoration", Renew(b.ctx, b.Env, p), "")
}

func failedRollback(b *bench) {
	p := b.inject(specimens[scenarios.Scale].spec)
	lift := b.forbidScaling()
	b.prove("restore against the API's will", Restore, p, verdict.RollbackFailed)
	lift()

	must(b.T, b.patchWorkload(`{"spec":{"template":{"spec":{"initContainers":[{"name":"broken","image":"absent","imagePullPolicy":"Never"}]}}}}`))
	b.runOut(Restore, p, verdict.NotConverged, "0 of 1 replicas ready")

	p = b.prepare(specimens[scenarios.Scale].spec)
	b.forbidScaling()
	wantCode(b.T, "inject against the API's will", Inject(b.ctx, b.Env, p), verdict.FaultNotActivated)
}

func (b *bench) patchWorkload(change string, dryRun ...string) error {
	_, err := b.Namespace.Apps().Deployments(b.ref.Name).
		Patch(b.ctx, app.Name, types.StrategicMergePatchType, []byte(change), metav1.PatchOptions{DryRun: dryRun})
	return err
}

// forbidScaling has the API server refuse any change to this namespace's replica counts.
func (b *bench) forbidScaling() (lift func()) {
	client := clustertest.Client(b.T).AdmissionregistrationV1()
	meta := metav1.ObjectMeta{Name: fmt.Sprintf("no-scaling-%d", serial.Add(1))}
	_, err := client.ValidatingAdmissionPolicies().Create(b.ctx, &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": b.ref.Name}},
				ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Update},
					Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
				}}},
			},
			Validations: []admissionv1.Validation{{Expression: "object.spec.replicas == oldObject.spec.replicas"}},
		},
	}, metav1.CreateOptions{})
	must(b.T, err)
	_, err = client.ValidatingAdmissionPolicyBindings().Create(b.ctx, &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: meta,
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}, metav1.CreateOptions{})
	must(b.T, err)
	await := func(refused bool) {
		clustertest.Eventually(b.T, "the policy to change", func() error {
			if err := b.patchWorkload(`{"spec":{"replicas":7}}`, metav1.DryRunAll); apierrors.IsInvalid(err) != refused {
				return errors.Join(errors.New("as before"), err)
			}
			return nil
		})
	}
	await(true)
	return func() {
		must(b.T, client.ValidatingAdmissionPolicyBindings().Delete(b.ctx, meta.Name, metav1.DeleteOptions{}))
		await(false)
	}
}

// recreateWorkload leaves a Deployment of the same name, and none of the old pods.
func (b *bench) recreateWorkload() {
	deployments := b.Namespace.Apps().Deployments(b.ref.Name)
	fresh, err := deployments.Get(b.ctx, app.Name, metav1.GetOptions{})
	must(b.T, err)
	must(b.T, deployments.Delete(b.ctx, app.Name, metav1.DeleteOptions{}))
	must(b.T, b.Namespace.WaitFor(b.ctx, func() bool { return len(b.Namespace.Pods(app)) == 0 }))
	fresh.ResourceVersion, fresh.UID = "", ""
	_, err = deployments.Create(b.ctx, fresh, metav1.CreateOptions{})
	must(b.T, err)
}

// mutations counts the administrator's accepted requests in this namespace, from the audit log.
func (b *bench) mutations(verb, resource string) (count int) {
	for _, m := range clustertest.Mutations(b.T, clustertest.Cluster(b.T)) {
		if m.User.Username == "admin" && m.ObjectRef.Namespace == b.ref.Name && m.Verb == verb &&
			m.ObjectRef.Resource == resource && m.ResponseStatus.Code < 300 {
			count++
		}
	}
	return count
}

func (b *bench) awaitOOMKill(container string) {
	must(b.T, b.Namespace.WaitFor(b.ctx, func() bool {
		_, exited := b.Namespace.Exit(container)
		return exited
	}))
	if exit, _ := b.Namespace.Exit(container); exit.Code != kube.Killed || b.tally(app).OOMKills == 0 {
		b.Fatalf("want the application OOM-killed, got %+v and %+v", exit, b.tally(app))
	}
}

// colours asks every pod of the workload.
func (b *bench) colours() (colours []string) {
	for _, pod := range b.Namespace.Pods(app) {
		clustertest.Eventually(b.T, "a colour", func() error {
			colour, err := b.get(urlOf(pod, "/colour"), time.Minute)
			if err == nil {
				colours = append(colours, colour)
			}
			return err
		})
	}
	slices.Sort(colours)
	return colours
}

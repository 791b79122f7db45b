package live

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// newFaultWorld has a custom fault whose restore probe needs the ID that its inject probe saved. The
// operation saves another value under the same name.
func newFaultWorld(t *testing.T) *world {
	w := newWorld(t, job())
	w.answer("/lock", `{"id": "lock-1", "locked": 1}`)
	w.answer("/unlock", `{"unlocked": 1}`)
	w.scenario.Fault = &scenarios.Fault{
		Kind:    scenarios.Custom,
		Inject:  probes(request("/lock?u=${unique}", "$id", "locked")),
		Restore: probes(request("/unlock?u=${unique}&id=${id}", "unlocked")),
	}
	w.scenario.Steps = append(w.scenario.Steps, scenarios.Step{Kind: scenarios.StepInject})
	return w
}

func (w *world) plan(env *Environment) experiment.Plan {
	w.Helper()
	plan, err := env.Plan(w.Context(), "", nil)
	w.must(err)
	return plan
}

func (w *world) inject(env *Environment) (plan experiment.Plan, gateHeld bool) {
	w.Helper()
	plan = w.plan(env)
	gateHeld, err := env.Inject(w.Context(), plan)
	w.must(err)
	return plan, gateHeld
}

func (w *world) wantProof(proof evidence.Proof, err error) {
	w.Helper()
	if err != nil || proof.Summary == "" {
		w.Fatalf("want a proof, got %+v and %v", proof, err)
	}
}

// journalOnly is all that a rollback has without the checkout.
func (w *world) journalOnly() Config {
	return Config{State: w.config.State, Client: w.config.Client, Token: testToken}
}

func TestAFaultInjectedBeforeTheStartIsRestoredWithWhatItSaved(t *testing.T) {
	for name, restore := range map[string]func(*world, *Environment, experiment.Plan) (evidence.Proof, error){
		"by the same worker": func(w *world, env *Environment, plan experiment.Plan) (evidence.Proof, error) {
			return env.Restore(w.Context(), plan)
		},
		"by a successor": func(w *world, env *Environment, plan experiment.Plan) (evidence.Proof, error) {
			return w.crash(env).Restore(w.Context(), plan)
		},
		"from the journal": func(w *world, env *Environment, plan experiment.Plan) (evidence.Proof, error) {
			w.crash(env)
			return RollBack(w.Context(), w.journalOnly(), plan)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFaultWorld(t)
			env := w.begin(evidence.Begun)
			plan, _ := w.inject(env)
			w.must(env.Start(t.Context(), ""))
			w.wantProof(restore(w, env, plan))
			w.wantReceived("/unlock", strings.Replace(w.received("/lock")[0], "/lock", "/unlock", 1)+"&id=lock-1")
		})
	}
}

func TestARollbackFindsTheNamespaceAndTheRigInThePlan(t *testing.T) {
	w := newFaultWorld(t)
	w.scenario.Fault.Restore = probes(request("/unlock"))
	plan, _ := w.inject(w.begin(evidence.Begun))
	w.must(os.Remove(w.config.State))
	w.wantProof(RollBack(t.Context(), w.journalOnly(), plan))
	w.wantReceived("/unlock", "/unlock")
}

func TestAPlanOfVersion1IsRestored(t *testing.T) {
	w := newFaultWorld(t)
	namespace, err := json.Marshal(testRef)
	w.must(err)
	for _, rest := range []string{
		`"spec": {"kind": "network", "link": "broker", "down": true}`,
		`"spec": {"kind": "process-pause", "target": "deployment/worker"}, "victim": {"pod": "a", "pod_uid": "a", "process": {"pod_uid": "a"}}`,
	} {
		plan := fmt.Appendf(nil, `{"version": 1, "id": "f", "namespace": %s, "rig": "one in the namespace", %s}`, namespace, rest)
		w.wantProof(RollBack(t.Context(), w.journalOnly(), plan))
	}
}

func TestANewRigIsProofThatALinksFaultHasGone(t *testing.T) {
	w := newFaultWorld(t)
	w.scenario.Fault = &scenarios.Fault{
		Kind: scenarios.Network, Down: true, From: []string{worker.String()}, To: scenarios.Address{Host: "bank", Port: 80},
	}
	w.config.Deployment.Objects[0].Object["spec"] = map[string]any{"template": map[string]any{}}
	plan, _ := w.inject(w.begin(evidence.Begun))
	w.rig.Load().stop()
	w.startRig()
	proof, err := RollBack(t.Context(), w.journalOnly(), plan)
	w.wantCode(err, verdict.TargetChanged)
	w.wantProof(proof, nil)
}

func TestACustomFaultActsOnceAndItsFieldsAreObserved(t *testing.T) {
	w := newFaultWorld(t)
	env := w.begin(evidence.Begun)
	w.must(env.Start(t.Context(), ""))
	plan, _ := w.inject(env)

	env = w.crash(env)
	_, err := env.Inject(t.Context(), plan)
	w.must(err)
	w.wantProof(env.Confirm(t.Context(), plan))
	w.awaitFields(env, map[string]any{"locked": 1})
	w.wantProof(env.Restore(t.Context(), plan))
	w.wantProof(env.Restore(t.Context(), plan))
	w.awaitFields(env, map[string]any{"locked": 1, "unlocked": 1})

	// After the start, the fault's probes share the operation's scope.
	unique := strings.TrimPrefix(w.received("/start")[0], "/start")
	w.wantReceived("/lock", "/lock"+unique)
	w.wantReceived("/unlock", "/unlock"+unique+"&id=lock-1")
}

func TestAnInjectionThatFailedHalfwayIsRestoredWithWhatItSaved(t *testing.T) {
	w := newFaultWorld(t)
	w.reject("/second")
	w.scenario.Fault.Inject = append(w.scenario.Fault.Inject, request("/second"))
	w.scenario.Fault.Restore = probes(request("/unlock?id=${id}"))
	env := w.begin(evidence.Begun)
	plan := w.plan(env)
	_, err := env.Inject(t.Context(), plan)
	w.wantCode(err, verdict.FaultNotActivated)
	w.wantProof(w.crash(env).Restore(t.Context(), plan))
	w.wantReceived("/unlock", "/unlock?id=lock-1")
}

func TestAnInjectionThatWasInFlightAtACrashIsRestoredWithItsUniqueValue(t *testing.T) {
	w := newFaultWorld(t)
	w.hang("/hold")
	w.scenario.Fault.Inject, w.scenario.Fault.Restore = probes(request("/hold?u=${unique}")), probes(request("/unlock?u=${unique}"))
	env := w.begin(evidence.Begun)
	plan := w.plan(env)
	var first sync.WaitGroup
	first.Go(func() { _, _ = env.Inject(t.Context(), plan) })
	w.awaitRequest("/hold")

	successor := w.crash(env)
	first.Wait()
	w.wantProof(successor.Restore(t.Context(), plan))
	w.wantReceived("/unlock", strings.Replace(w.received("/hold")[0], "/hold", "/unlock", 1))
}

func TestARejectedRestoreProbeIsAFailedRollback(t *testing.T) {
	w := newFaultWorld(t)
	w.reject("/broken")
	w.scenario.Fault.Restore = probes(request("/broken"))
	env := w.begin(evidence.Begun)
	plan, _ := w.inject(env)
	_, err := env.Restore(t.Context(), plan)
	w.wantCode(err, verdict.RollbackFailed)
}

func newGatedWorld(t *testing.T, until string) *world {
	w := newFaultWorld(t)
	w.scenario.Gate = &scenarios.Gate{Witness: "bank", Call: 2, Until: until}
	return w
}

// reachGate makes the call that passes and the call that is held, whose end the channel signals.
func (w *world) reachGate(ctx context.Context, env *Environment) <-chan struct{} {
	w.Helper()
	<-w.callWitness(ctx, "/1")
	held := w.callWitness(ctx, "/2")
	w.must(env.AwaitGate(w.Context(), ""))
	w.awaitFields(env, map[string]any{field.GateHolding: true})
	return held
}

func TestAGateHoldsItsCallUntilTheFaultIsInjected(t *testing.T) {
	w := newGatedWorld(t, "")
	env := w.begin(evidence.Begun)
	call := w.reachGate(t.Context(), env)
	plan, held := w.inject(env)
	<-call
	heldOnRetry, err := w.crash(env).Inject(t.Context(), plan)
	if err != nil || !held || !heldOnRetry {
		t.Errorf("want the gate held both times, got %t, then %t and %v", held, heldOnRetry, err)
	}
}

func TestAGateWhoseCallerGaveUpBeforeTheFaultDidNotHold(t *testing.T) {
	w := newGatedWorld(t, "")
	env := w.begin(evidence.Begun)
	caller, hangUp := context.WithCancel(t.Context())
	w.reachGate(caller, env)
	hangUp()
	w.awaitFields(env, map[string]any{field.GateHolding: false})
	if _, held := w.inject(env); held {
		t.Error("the gate counts as held")
	}
}

func TestAGateWhoseCallerTheFaultDisconnectedDidHold(t *testing.T) {
	w := newGatedWorld(t, "")
	env := w.begin(evidence.Begun)
	caller, hangUp := context.WithCancel(t.Context())
	w.reachGate(caller, env)
	// A first attempt gets as far as the fault, which ends the call.
	w.must(env.driver.gate("").beforeInjection(t.Context()))
	hangUp()
	w.awaitFields(env, map[string]any{field.GateHolding: false})

	env = w.crash(env)
	if _, held := w.inject(env); !held {
		t.Error("the gate does not count as held")
	}
	if held, err := env.driver.gate("").afterInjection(t.Context(), false); held || err != nil {
		t.Errorf("want no such credit for a fault that cannot end a call, got %t and %v", held, err)
	}
}

func TestAGateWithAnUntilIsReleasedByTheNextStepOfTheFault(t *testing.T) {
	for name, next := range map[string]func(*Environment, context.Context, experiment.Plan) (evidence.Proof, error){
		"confirm": (*Environment).Confirm, "restore": (*Environment).Restore,
	} {
		t.Run(name, func(t *testing.T) {
			w := newGatedWorld(t, "locked == 1")
			env := w.begin(evidence.Begun)
			call := w.reachGate(t.Context(), env)
			plan, held := w.inject(env)
			if fields, err := w.observe(env); !held || !fields[field.GateHolding].Equal(field.Bool(true)) {
				t.Errorf("want the call still held, got %t, %v and %v", held, fields, err)
			}
			w.wantProof(next(env, t.Context(), plan))
			<-call
		})
	}
}

func TestAGateThatIsNeverReachedIsAFindingUnlessWeWereCancelled(t *testing.T) {
	w := newGatedWorld(t, "")
	env := w.begin(evidence.Begun)
	<-w.callWitness(t.Context(), "/1")
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	w.wantCode(env.AwaitGate(brief, ""), verdict.GateNotReached)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	err := env.AwaitGate(cancelled, "")
	if _, isFinding := verdict.AsFinding(err); err == nil || isFinding {
		t.Errorf("want a plain error, got %v", err)
	}
}

func TestAGateHoldsNothingInTheUnharmedPass(t *testing.T) {
	w := newGatedWorld(t, "")
	env := w.begin(evidence.Unharmed)
	<-w.callWitness(t.Context(), "/1")
	<-w.callWitness(t.Context(), "/2")
	w.must(env.Begin(t.Context(), evidence.Begun))
	w.reachGate(t.Context(), env)
}

func TestAStartReturnsWhenTheGateHoldsItsAnswerBack(t *testing.T) {
	w := newGatedWorld(t, "")
	w.scenario.Gate.Call = 1
	w.hang("/start")
	env := w.begin(evidence.Begun)
	started := make(chan error, 1)
	go func() { started <- env.Start(t.Context(), "") }()
	w.awaitRequest("/start")
	w.callWitness(t.Context(), "/1")
	w.must(<-started)
	w.awaitFields(env, map[string]any{field.Starting(""): true, field.GateHolding: true})
}

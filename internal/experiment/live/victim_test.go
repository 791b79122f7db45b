package live

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func TestTheVictimIsThePodThatIsNamedOrElseTheOneThatTheGateHolds(t *testing.T) {
	w := newGatedWorld(t, "")
	w.scenario.Fault = &scenarios.Fault{Kind: scenarios.PodDelete, Target: worker}
	caller, pending := workerPod("caller", corev1.ConditionTrue, 0), workerPod("pending", corev1.ConditionFalse, 0)
	pending.Status.Phase = corev1.PodPending
	for _, pod := range []corev1.Pod{workerPod("bystander", corev1.ConditionTrue, 0), caller, pending} {
		w.api.put(pod)
	}
	env := w.begin(evidence.Begun)
	w.reachGate(t.Context(), env)

	if got, err := env.victim(t.Context(), w.scenario.Injections()[0], nil); got.Pod != "caller" || err != nil {
		t.Errorf("want the gate's caller, got %q and %v", got, err)
	}
	if got, err := env.victim(t.Context(), w.scenario.Injections()[0], func(pod string) bool { return pod == "bystander" }); got.Pod != "bystander" || err != nil {
		t.Errorf("want the named pod, got %q and %v", got, err)
	}
	_, err := env.victim(t.Context(), w.scenario.Injections()[0], func(pod string) bool { return pod == "pending" })
	w.wantCode(err, verdict.TargetNotFound)
}

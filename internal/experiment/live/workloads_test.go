package live

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func workerPod(name string, ready corev1.ConditionStatus, restarts int32) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Annotations: map[string]string{label.Workload: worker.String()}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "app", RestartCount: restarts}},
		},
	}
}

func TestRestartsCountFromTheBeginningOfThePassAndAcrossACrash(t *testing.T) {
	w := newWorld(t, job())
	w.api.put(workerPod("a", corev1.ConditionTrue, 2))
	w.api.put(workerPod("b", corev1.ConditionTrue, 0))
	env := w.begin(evidence.Begun)
	unready := field.OfWorkload(worker.Name, field.Unready)
	w.awaitFields(env, map[string]any{field.WorkerRestarts: 0, field.OOMEvents: 0, field.ReadyWorkers: 2, unready: 0})

	w.api.put(workerPod("a", corev1.ConditionFalse, 3))
	w.awaitFields(env, map[string]any{field.WorkerRestarts: 1, field.ReadyWorkers: 1, unready: 1})

	// While no worker is there, a container is OOM-killed, and a later status no longer shows it.
	env = w.crash(env)
	killed := workerPod("b", corev1.ConditionFalse, 1)
	killed.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ContainerID: "b1", Reason: "OOMKilled"}
	w.api.put(killed)
	w.api.put(workerPod("b", corev1.ConditionTrue, 2))
	w.awaitFields(env, map[string]any{field.WorkerRestarts: 3, field.OOMEvents: 1, field.ReadyWorkers: 1})
}

func TestUnreadyCountsOnlyPodsThatShouldBeReady(t *testing.T) {
	for _, tt := range []struct {
		kind        string
		phase       corev1.PodPhase
		terminating bool
		want        int
	}{
		{kind: "Deployment", phase: corev1.PodRunning, want: 1},
		{kind: "Deployment", phase: corev1.PodPending, want: 1},
		{kind: "Deployment", phase: corev1.PodRunning, terminating: true},
		{kind: "Deployment", phase: corev1.PodFailed},
		{kind: "StatefulSet", phase: corev1.PodRunning, terminating: true, want: 1},
		{kind: "StatefulSet", phase: corev1.PodFailed, want: 1},
		{kind: "Pod", phase: corev1.PodSucceeded},
		{kind: "Job", phase: corev1.PodRunning},
		{kind: "CronJob", phase: corev1.PodPending},
	} {
		pod := workerPod("a", corev1.ConditionFalse, 0)
		pod.Status.Phase = tt.phase
		if tt.terminating {
			pod.DeletionTimestamp = new(metav1.Now())
		}
		if got := unready(scenarios.Workload{Kind: tt.kind}, []kube.Pod{{Pod: &pod}}); got != tt.want {
			t.Errorf("%+v: got %d", tt, got)
		}
	}
}

func TestAKillThatNobodyCanExplainLeavesTheOOMKillsUnknown(t *testing.T) {
	w := newWorld(t, job())
	env := w.begin(evidence.Begun)
	killed := workerPod("a", corev1.ConditionTrue, 1)
	killed.Spec.RestartPolicy = corev1.RestartPolicyAlways
	killed.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ContainerID: "a1", ExitCode: kube.Killed, Reason: "Error"}
	w.api.put(killed)
	w.awaitFields(env, map[string]any{field.WorkerRestarts: 1})
	fields, err := w.observe(env)
	w.must(err)
	for _, name := range []string{field.OOMEvents, field.OfWorkload(worker.Name, field.OOMEvents), field.OfWorkload(worker.Name, unexplained)} {
		if value, known := fields[name]; known {
			t.Errorf("%s is %v", name, value)
		}
	}
}

func TestASilentRigIsRetriedAndARestartedOneIsAChangedTarget(t *testing.T) {
	w := newWorld(t, job())
	env := w.begin(evidence.Begun)
	w.rig.Load().stop()
	w.awaitFailure(env, "")
	w.startRig()
	w.awaitFailure(env, verdict.TargetChanged)
}

// awaitFailure observes until there are no fields, and a finding with this code or else a plain error.
func (w *world) awaitFailure(env *Environment, code verdict.Code) {
	w.Helper()
	w.eventually(func() error {
		fields, err := w.observe(env)
		if finding, _ := verdict.AsFinding(err); fields != nil || err == nil || finding.Code != code {
			return fmt.Errorf("want no fields and the code %q, got %v and %w", code, fields, err)
		}
		return nil
	})
}

package kube

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

var sandboxOrigin = time.Unix(1000, 0)

func sandboxEvent(reporter string, second int, message string) corev1.Event {
	at := metav1.NewTime(sandboxOrigin.Add(time.Duration(second) * time.Second))
	return corev1.Event{
		Reason: "FailedCreatePodSandBox", Message: message, FirstTimestamp: at, LastTimestamp: at,
		Source: corev1.EventSource{Component: reporter}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: "worker-0", UID: "a"},
	}
}

func sandboxPod(made corev1.ConditionStatus, container corev1.ContainerStatus) []Pod {
	pod := podAt("a", 1, container)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: made}}
	return []Pod{{pod}}
}

func TestASandboxGetsOneRetry(t *testing.T) {
	const message = `failed to setup network for sandbox "Canary"`
	once := []corev1.Event{sandboxEvent("kubelet", 0, "")}
	now := sandboxOrigin.Add(13 * time.Second)
	equal(t, "once, long ago", true, sandboxFailures(once)[0].retried(sandboxOrigin.Add(sandboxRetry)))
	equal(t, "once", false, sandboxFailures(once)[0].retried(now))
	equal(t, "forged", false, sandboxFailures(append(once, sandboxEvent("app", 12, message)))[0].retried(now))
	twice := sandboxFailures(append([]corev1.Event{sandboxEvent("kubelet", 12, message)}, once...))[0]
	equal(t, "twice", true, twice.retried(now))
	if got := twice.finding(); got.Code != verdict.ClusterUnhealthy || !strings.Contains(got.Detail, "network plugin") || strings.Contains(got.Detail, "Canary") {
		t.Errorf("got %v", got)
	}
}

func TestAFailedSandboxIsAnOutage(t *testing.T) {
	const part = "the node, when asked to start a pod,"
	for name, c := range map[string]struct {
		second int
		made   corev1.ConditionStatus
		want   []evidence.Outage
	}{
		"overcome before the origin": {-20, corev1.ConditionTrue, nil},
		"overcome since":             {5, corev1.ConditionTrue, []evidence.Outage{{Part: part, From: 5000, To: 6000}}},
		"not overcome":               {-5, corev1.ConditionFalse, []evidence.Outage{{Part: part, To: 30000, Ongoing: true}}},
	} {
		failures := sandboxFailures([]corev1.Event{sandboxEvent("kubelet", c.second, "")})
		equal(t, name, c.want, outagesOf(failures, sandboxPod(c.made, corev1.ContainerStatus{}), sandboxOrigin, sandboxOrigin.Add(30*time.Second)))
	}
}

func TestWhoIsBlamedForAPodThatDoesNotStart(t *testing.T) {
	ended := func(reason, message string) corev1.ContainerStatus {
		return corev1.ContainerStatus{ContainerID: "c", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 128, Reason: reason, Message: message}}}
	}
	for name, c := range map[string]struct {
		pods []Pod
		want verdict.Code
	}{
		"no sandbox":                   {sandboxPod(corev1.ConditionFalse, corev1.ContainerStatus{}), verdict.ClusterUnhealthy},
		"a full disk":                  {sandboxPod(corev1.ConditionTrue, ended("StartError", "mkdir: no space left on device")), verdict.ClusterUnhealthy},
		"a missing program":            {sandboxPod(corev1.ConditionTrue, ended("StartError", "executable file not found")), verdict.DeployFailed},
		"the application's last words": {sandboxPod(corev1.ConditionTrue, ended("Error", "too many open files")), verdict.DeployFailed},
	} {
		findings := blame([]unreadyObject{{name: worker.String(), members: c.pods}}, []corev1.Event{sandboxEvent("kubelet", 0, "")}, nil, "not ready")
		equal(t, name, []verdict.Code{c.want}, findings.Codes())
	}
}

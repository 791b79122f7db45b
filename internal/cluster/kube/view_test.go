package kube

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

var worker = scenarios.Workload{Kind: "Deployment", Name: "worker"}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func podAt(uid string, version int, status corev1.ContainerStatus) *corev1.Pod {
	status.Name = "main"
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "worker-0", UID: types.UID(uid), ResourceVersion: strconv.Itoa(version),
			Annotations: map[string]string{label.Workload: worker.String()},
		},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{status},
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
}

func ended(reason string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ContainerID: "containerd://c1", ExitCode: Killed, Reason: reason}}
}

func terminating(pod *corev1.Pod) *corev1.Pod {
	pod.DeletionTimestamp = new(metav1.Now())
	return pod
}

func TestTally(t *testing.T) {
	type status = corev1.ContainerStatus
	oom := podAt("a", 1, status{State: ended(oomKilled)})
	restarted := podAt("a", 2, status{RestartCount: 1, LastTerminationState: ended(oomKilled)})
	for _, tt := range []struct {
		name string
		seen []*corev1.Pod
		want Tally
	}{
		{"one kill, seen many times", []*corev1.Pod{oom, restarted, restarted, oom}, Tally{Restarts: 1, OOMKills: 1}},
		{"137 alone is no OOM kill", []*corev1.Pod{podAt("a", 1, status{State: ended("Error")})}, Tally{Restarts: 1, Unexplained: 1}},
		{"deleted before it could restart", []*corev1.Pod{oom, terminating(oom.DeepCopy())}, Tally{Restarts: 1, OOMKills: 1}},
		{"a deletion is no restart", []*corev1.Pod{terminating(podAt("a", 1, status{State: ended("Error")}))}, Tally{}},
		{"replaced under the same name", []*corev1.Pod{restarted, podAt("b", 3, status{RestartCount: 2})}, Tally{Restarts: 3, OOMKills: 1}},
		{"a count that was reset", []*corev1.Pod{podAt("a", 1, status{RestartCount: 2}), podAt("a", 2, status{})}, Tally{Restarts: 2}},
	} {
		v := must(newView(History{}))(t)
		for _, pod := range tt.seen {
			v.history.record(Pod{pod})
		}
		equal(t, tt.name, tt.want, v.Tally(worker, nil))
	}
}

func TestTallyJoinsTheKubeletsCountAndTheKernels(t *testing.T) {
	type counts = map[string]int
	for name, tt := range map[string]struct {
		// reason is the kubelet's for the end of container c1, if that has ended.
		reason string
		kernel rig.OOMKills
		want   Tally
	}{
		"v2, both saw it":                 {oomKilled, rig.OOMKills{Whole: true, Total: 1}, Tally{Restarts: 1, OOMKills: 1}},
		"v2, the reason was lost":         {"Error", rig.OOMKills{Whole: true, Total: 1}, Tally{Restarts: 1, OOMKills: 1}},
		"v2, the kubelet is ahead":        {oomKilled, rig.OOMKills{Whole: true}, Tally{Restarts: 1, OOMKills: 1}},
		"v2, killed by something else":    {"Error", rig.OOMKills{Whole: true}, Tally{Restarts: 1}},
		"v1, both saw it":                 {oomKilled, rig.OOMKills{Total: 1, Containers: counts{"c1": 1}}, Tally{Restarts: 1, OOMKills: 1}},
		"v1, the reason was lost":         {"Error", rig.OOMKills{Total: 1, Containers: counts{"c1": 1}}, Tally{Restarts: 1, OOMKills: 1}},
		"v1, each saw another":            {oomKilled, rig.OOMKills{Total: 1, Containers: counts{"c0": 1}}, Tally{Restarts: 1, OOMKills: 2}},
		"v1, killed by something else":    {"Error", rig.OOMKills{Containers: counts{"c1": 0}}, Tally{Restarts: 1}},
		"v1, gone before the rig looked":  {"Error", rig.OOMKills{Containers: counts{"c0": 0}}, Tally{Restarts: 1, Unexplained: 1}},
		"children, which restart nothing": {"", rig.OOMKills{Total: 2, Containers: counts{"c1": 2}}, Tally{OOMKills: 2}},
	} {
		v := must(newView(History{}))(t)
		if tt.reason != "" {
			v.history.record(Pod{podAt("a", 1, corev1.ContainerStatus{State: ended(tt.reason)})})
		}
		tt.kernel.Workload = worker.String()
		equal(t, name, tt.want, v.Tally(worker, map[string]rig.OOMKills{"a": tt.kernel, "b": {Workload: "deployment/other", Total: 9}}))
	}
}

// A script is a pod source whose first watch gives the backlog and ends, and whose next stays open.
type script struct {
	present *corev1.Pod
	backlog []watch.Event
}

func (s *script) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: s.present.ResourceVersion}, Items: []corev1.Pod{*s.present}}, nil
}

func (s *script) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	events := watch.NewRaceFreeFake()
	for _, event := range s.backlog {
		events.Action(event.Type, event.Object)
	}
	if s.backlog != nil {
		events.Stop()
	}
	s.backlog = nil
	context.AfterFunc(ctx, events.Stop)
	return events, nil
}

func resume(t *testing.T, backlog ...watch.Event) *view {
	t.Helper()
	v := must(newView(History{ResourceVersion: "5"}))(t)
	t.Cleanup(must(v.start(t.Context(), &script{present: podAt("new", 10, corev1.ContainerStatus{}), backlog: backlog}))(t))
	return v
}

func TestResumeCountsTheBacklogAndShowsThePresent(t *testing.T) {
	v := resume(t, watch.Event{Type: watch.Deleted, Object: podAt("old", 8, corev1.ContainerStatus{RestartCount: 1})})
	equal(t, "restarts, gaps and ready pods", []int{1, 0, 1}, []int{v.Tally(worker, nil).Restarts, v.History().Gaps, v.Ready(worker)})
}

func TestLostEventsAreAGap(t *testing.T) {
	v := resume(t, watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus})
	var stored History
	check(t, json.Unmarshal(must(json.Marshal(v.History()))(t), &stored))
	equal(t, "history", History{Version: historyVersion, ResourceVersion: "10", Gaps: 1}, stored)
}

func TestNewerHistoryIsRefused(t *testing.T) {
	if _, err := newView(History{Version: historyVersion + 1}); err == nil {
		t.Error("it was accepted")
	}
}

func TestTerminatingPodIsNotReady(t *testing.T) {
	equal(t, "ready", false, Pod{terminating(podAt("a", 1, corev1.ContainerStatus{}))}.Ready())
}

func TestBrokenWatchProvesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if must(newView(History{}))(t).WaitFor(ctx, func() bool { return true }) == nil {
		t.Error("a stale view satisfied a condition")
	}
}

func TestCrashLoopWaitsForItsDependencies(t *testing.T) {
	looping := unreadyObject{members: []Pod{{podAt("a", 1, corev1.ContainerStatus{RestartCount: 9})}}}
	r, start := &rollout{}, time.Now()
	equal(t, "gives up", []bool{false, false, false, true}, []bool{
		r.shouldGiveUp([]unreadyObject{looping, {}}, start),
		r.shouldGiveUp([]unreadyObject{looping, {}}, start.Add(time.Minute)),
		r.shouldGiveUp([]unreadyObject{looping}, start.Add(time.Minute+time.Second)),
		r.shouldGiveUp([]unreadyObject{looping}, start.Add(time.Minute+crashLoopTimeout)),
	})
}

func TestBlame(t *testing.T) {
	waits := func(id, reason string) unreadyObject {
		pod := podAt("a", 1, corev1.ContainerStatus{ContainerID: id, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}})
		pod.Status.Conditions = nil
		return unreadyObject{name: worker.String(), members: []Pod{{pod}}}
	}
	creating, crashing := waits("", "ContainerCreating"), waits("c1", "CrashLoopBackOff")
	noVolume := []corev1.Event{{Reason: "FailedMount", Message: `secret "db" not found`, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: "worker-0"}}}
	for _, tt := range []struct {
		name           string
		unreadyObjects []unreadyObject
		events         []corev1.Event
		want           verdict.Code
	}{
		{"a crash loop", []unreadyObject{crashing}, nil, verdict.DeployFailed},
		{"a missing volume", []unreadyObject{creating}, noVolume, verdict.DeployFailed},
		{"a starved kubelet", []unreadyObject{creating}, nil, verdict.HarnessError},
		{"a crash loop beside a pod that never got to start", []unreadyObject{crashing, creating}, nil, verdict.HarnessError},
		{"cannot start beside a pod that never got to", []unreadyObject{creating, waits("", "CreateContainerConfigError")}, nil, verdict.DeployFailed},
	} {
		equal(t, tt.name, []verdict.Code{tt.want}, blame(tt.unreadyObjects, tt.events, nil, "not ready").Codes())
	}
}

func TestAnApplicationsEventsAreNotQuoted(t *testing.T) {
	equal(t, "reasons", []string{"BackOff", "Other"}, []string{
		reasonOf(corev1.Event{Reason: "BackOff", Source: corev1.EventSource{Component: "kubelet"}}),
		reasonOf(corev1.Event{Reason: "Password", Source: corev1.EventSource{Component: "app"}}),
	})
}

func TestConnectIgnoresTheAmbientKubeconfig(t *testing.T) {
	ambient := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(ambient, []byte(`{"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
		"clusters": [{"name": "a", "cluster": {"server": "https://cluster.invalid"}}]}`), 0o600))
	must(Connect(ambient))(t)
	t.Setenv("KUBECONFIG", ambient)
	for _, path := range []string{"", os.DevNull} {
		if _, err := Connect(path); err == nil {
			t.Errorf("Connect(%q) found a cluster", path)
		}
	}
}

package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestTheNodeIsBlamedForAFailedStartOnlyIfAnotherSucceeded(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	exited := func(id, reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ContainerID: id, Reason: reason}}
	}
	for name, c := range map[string]struct {
		states []corev1.ContainerState
		outage bool
	}{
		"it started at the next try": {[]corev1.ContainerState{exited("a", startError), running}, true},
		"it had run before":          {[]corev1.ContainerState{exited("a", "Error"), exited("b", startError)}, true},
		"it never starts":            {[]corev1.ContainerState{exited("a", startError), exited("b", startError)}, false},
		"it crashed":                 {[]corev1.ContainerState{running, exited("a", "Error"), running}, false},
	} {
		t.Run(name, func(t *testing.T) {
			history, origin := History{Containers: map[string]ContainerHistory{}}, time.Now().Add(-time.Minute)
			for _, state := range c.states {
				history.record(Pod{&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "app", State: state}}}}})
			}
			outages := history.startOutages(origin)
			if (len(outages) > 0) != c.outage {
				t.Fatalf("want an outage to be %t, got %v", c.outage, outages)
			} else if c.outage && (outages[0].From >= outages[0].To || outages[0].To.Std() < time.Minute) {
				t.Errorf("want the outage to begin before the failure was seen, got %+v", outages[0])
			}
			if later := history.startOutages(time.Now()); len(later) > 0 {
				t.Errorf("a failure before the origin counts: %v", later)
			}
		})
	}
}

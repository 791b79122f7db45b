package kube

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// An unreadyObject is a workload or bare pod that a deployment is still waiting for.
type unreadyObject struct {
	name, file string
	progress
	members []Pod
}

func barePod(name, file string, pods []Pod) unreadyObject {
	o := unreadyObject{name: name, file: file, members: podsOf(pods, name)}
	for _, pod := range o.members {
		// A pod that runs to completion is done only when it has succeeded, like a Job.
		o.done = pod.Status.Phase == corev1.PodSucceeded || pod.Ready() && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
		o.failed = pod.Status.Phase == corev1.PodFailed
	}
	return o
}

// crashLoopTimeout is how long containers may keep crashing after everything else has started. Many programs
// simply exit until their database is up.
const crashLoopTimeout = 20 * time.Second

// shouldGiveUp reports whether waiting longer cannot help.
func (r *rollout) shouldGiveUp(unready []unreadyObject, now time.Time) bool {
	if slices.ContainsFunc(unready, unreadyObject.cannotStart) {
		return true
	}
	if r.lastStarting.IsZero() || slices.ContainsFunc(unready, func(o unreadyObject) bool { return !o.anyContainer(hasRestarted) }) {
		r.lastStarting = now
	}
	return now.Sub(r.lastStarting) >= crashLoopTimeout && !slices.ContainsFunc(unready, func(o unreadyObject) bool {
		return !o.anyContainer(func(c corev1.ContainerStatus) bool { return c.RestartCount >= 3 && !c.Ready && c.State.Running == nil })
	})
}

func hasRestarted(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }

func (o unreadyObject) cannotStart() bool {
	return o.failed || o.anyContainer(func(c corev1.ContainerStatus) bool {
		if last := c.LastTerminationState.Terminated; last != nil && last.Reason == "StartError" && c.RestartCount > 0 && c.State.Running == nil {
			return true
		}
		waiting := c.State.Waiting
		if waiting == nil {
			return false
		}
		// The kubelet also gives this reason when its cache is merely behind.
		badConfig := waiting.Reason == "CreateContainerConfigError" && !strings.Contains(waiting.Message, "failed to sync")
		return badConfig || waiting.Reason == imageMissing
	})
}

func (o unreadyObject) anyContainer(matches func(corev1.ContainerStatus) bool) bool {
	return slices.ContainsFunc(o.members, func(pod Pod) bool { return slices.ContainsFunc(pod.statuses(), matches) })
}

const imageMissing = "ErrImageNeverPull"

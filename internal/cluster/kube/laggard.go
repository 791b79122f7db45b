package kube

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A laggard is an object that is not ready.
type laggard struct {
	name, file string
	progress
	members []Pod
}

func barePod(name, file string, pods []Pod) laggard {
	l := laggard{name: name, file: file, members: podsOf(pods, name)}
	for _, pod := range l.members {
		// One that runs to completion is a step, like a Job.
		l.done = pod.Status.Phase == corev1.PodSucceeded || pod.Ready() && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
		l.failed = pod.Status.Phase == corev1.PodFailed
	}
	return l
}

// A crash loop is hopeless once it has had this long to itself. Many programs simply exit until their
// database is up.
const crashLoopPatience = 20 * time.Second

// hopeless reports whether waiting longer cannot help.
func (r *rollout) hopeless(laggards []laggard, now time.Time) bool {
	if slices.ContainsFunc(laggards, laggard.doomed) {
		return true
	}
	if r.lastStarting.IsZero() || slices.ContainsFunc(laggards, func(l laggard) bool { return !l.anyContainer(hasRestarted) }) {
		r.lastStarting = now
	}
	return now.Sub(r.lastStarting) >= crashLoopPatience && !slices.ContainsFunc(laggards, func(l laggard) bool {
		return !l.anyContainer(func(c corev1.ContainerStatus) bool { return c.RestartCount >= 3 && !c.Ready && c.State.Running == nil })
	})
}

func hasRestarted(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }

func (l laggard) doomed() bool {
	return l.failed || l.anyContainer(func(c corev1.ContainerStatus) bool {
		if last := c.LastTerminationState.Terminated; last != nil && last.Reason == "StartError" && c.RestartCount > 0 && c.State.Running == nil {
			return true
		}
		waiting := c.State.Waiting
		if waiting == nil {
			return false
		}
		// The same reason also stands for a kubelet whose cache is behind.
		badConfig := waiting.Reason == "CreateContainerConfigError" && !strings.Contains(waiting.Message, "failed to sync")
		return badConfig || waiting.Reason == imageMissing
	})
}

func (l laggard) anyContainer(matches func(corev1.ContainerStatus) bool) bool {
	return slices.ContainsFunc(l.members, func(pod Pod) bool { return slices.ContainsFunc(pod.statuses(), matches) })
}

const imageMissing = "ErrImageNeverPull"

package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// explain names each laggard and why. It gives Kubernetes' reasons, which are single words, and never its
// messages, which may quote the application.
func (n *Namespace) explain(ctx context.Context, laggards []laggard, state string) (verdict.Findings, error) {
	events, err := n.warningEvents(ctx)
	if err != nil {
		return nil, err
	}
	claims, err := n.client.core.PersistentVolumeClaims(n.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list claims: %w", err)
	}
	return blame(laggards, events, claims.Items, state), nil
}

func blame(laggards []laggard, events []corev1.Event, claims []corev1.PersistentVolumeClaim, state string) verdict.Findings {
	// Where something cannot start at all, the rest may only have lacked the time.
	if slices.ContainsFunc(laggards, laggard.doomed) {
		laggards = slices.DeleteFunc(laggards, func(l laggard) bool { return !l.doomed() })
	}
	// What waits for a pod that we failed to run is not the candidate's fault either.
	var excuse verdict.Code
	for _, l := range laggards {
		excuse = cmp.Or(excuse, l.excuse(events, claims))
	}
	var findings verdict.Findings
	for _, l := range laggards {
		finding := verdict.Finding{Code: l.excuse(events, claims), Check: l.name, Detail: state + ": " + someOf(l.reasons(events, claims), 6)}
		if !l.doomed() {
			finding.Code = cmp.Or(finding.Code, excuse)
		}
		finding.Code = cmp.Or(finding.Code, verdict.DeployFailed)
		if l.file != "" {
			finding.Detail = l.file + ": " + finding.Detail
		}
		findings = append(findings, finding)
	}
	return findings
}

// excuse is the code for an object that the candidate is not to blame for, and otherwise empty.
func (l laggard) excuse(events []corev1.Event, claims []corev1.PersistentVolumeClaim) verdict.Code {
	switch {
	case l.lacksVolume(events, claims):
		return verdict.ClusterUnhealthy
	case l.ourFault() || l.stalled(events):
		return verdict.HarnessError
	}
	return ""
}

// ourFault reports whether the harness or its machine is known to keep the object from being ready.
func (l laggard) ourFault() bool {
	return l.name == rigWorkload ||
		l.anyContainer(func(c corev1.ContainerStatus) bool {
			return c.State.Waiting != nil && c.State.Waiting.Reason == imageMissing
		}) ||
		slices.ContainsFunc(l.members, func(pod Pod) bool {
			message := pod.condition(corev1.PodScheduled).Message
			return pod.Status.Reason == "Evicted" || slices.ContainsFunc(
				[]string{"Insufficient cpu", "Insufficient memory", "Too many pods", "untolerated taint"},
				func(lack string) bool { return strings.Contains(message, lack) })
		})
}

// stalled reports whether the cluster has no complaint about the object, and yet has started none of its
// unready pods, as happens on a starved machine.
func (l laggard) stalled(events []corev1.Event) bool {
	complaint := slices.ContainsFunc(l.warnings(events), func(reason string) bool { return reason != "FailedCreatePodSandBox" })
	if complaint || l.doomed() || l.reason != "" {
		return false
	}
	return !slices.ContainsFunc(l.members, func(pod Pod) bool {
		return !pod.Ready() && (pod.started() || pod.condition(corev1.PodScheduled).Status == corev1.ConditionFalse)
	})
}

// warnings lists the reasons of the events about the object and its unready pods.
func (l laggard) warnings(events []corev1.Event) []string {
	var reasons []string
	for _, event := range events {
		about := subject(event)
		if about == l.name || slices.ContainsFunc(l.members, func(pod Pod) bool { return !pod.Ready() && about == "pod/"+pod.Name }) {
			reasons = append(reasons, reasonOf(event))
		}
	}
	return reasons
}

func (l laggard) reasons(events []corev1.Event, claims []corev1.PersistentVolumeClaim) []string {
	var reasons []string
	add := func(reason string) {
		if reason != "" && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	if l.pods > 0 {
		add(fmt.Sprintf("%d of %d pods ready", countReady(l.members), l.pods))
	}
	add(l.reason)
	for _, pod := range l.members {
		if pod.Ready() {
			continue
		}
		add(whyUnready(pod))
		for _, claim := range unboundClaims(pod, claims) {
			add("claim " + claim.Name + " is not bound")
		}
	}
	for _, reason := range l.warnings(events) {
		add(reason)
	}
	if len(reasons) == 0 {
		add("it has not finished")
	}
	return reasons
}

func whyUnready(pod Pod) string {
	if scheduled := pod.condition(corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return scheduled.Reason
	}
	if pod.Status.Reason != "" {
		return pod.Status.Reason
	}
	for _, c := range pod.statuses() {
		last := c.LastTerminationState.Terminated
		if c.State.Terminated != nil {
			last = c.State.Terminated
		}
		if c.Ready || c.State.Terminated != nil && last.ExitCode == 0 && pod.finished() {
			continue
		}
		why := "container " + c.Name
		switch {
		case c.State.Waiting != nil:
			why += " waits with " + c.State.Waiting.Reason
		case c.State.Running != nil:
			why += " runs but is not ready"
		default:
			why += " has stopped"
		}
		if last != nil {
			why += fmt.Sprintf(" (exit code %d, %s, %d restarts)", last.ExitCode, last.Reason, c.RestartCount)
		}
		return why
	}
	return ""
}

package kube

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

// explain returns a finding for each unready object. It gives Kubernetes' reasons, which are single words, and
// never its messages, which may quote the application.
func (n *Namespace) explain(ctx context.Context, unready []unreadyObject, state string) (verdict.Findings, error) {
	events, err := n.warningEvents(ctx)
	if err != nil {
		return nil, err
	}
	claims, err := n.client.core.PersistentVolumeClaims(n.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list claims: %w", err)
	}
	return blame(unready, events, claims.Items, state), nil
}

func blame(unready []unreadyObject, events []corev1.Event, claims []corev1.PersistentVolumeClaim, state string) verdict.Findings {
	// If an object cannot start at all, only it is reported, since the others may just have needed more time.
	if slices.ContainsFunc(unready, unreadyObject.cannotStart) {
		unready = slices.DeleteFunc(unready, func(o unreadyObject) bool { return !o.cannotStart() })
	}
	// An object may be waiting for a pod that the harness failed to run, which is not the candidate's fault either.
	var anyCode verdict.Code
	for _, o := range unready {
		anyCode = cmp.Or(anyCode, o.infrastructureCode(events, claims))
	}
	var findings verdict.Findings
	for _, o := range unready {
		finding := verdict.Finding{Code: o.infrastructureCode(events, claims), Check: o.name, Detail: state + ": " + someOf(o.reasons(events, claims), 6)}
		if !o.cannotStart() {
			finding.Code = cmp.Or(finding.Code, anyCode)
		}
		finding.Code = cmp.Or(finding.Code, verdict.DeployFailed)
		if o.file != "" {
			finding.Detail = o.file + ": " + finding.Detail
		}
		findings = append(findings, finding)
	}
	return findings
}

// infrastructureCode returns the code for a failure of the cluster or the harness, or "" if the candidate is to blame.
func (o unreadyObject) infrastructureCode(events []corev1.Event, claims []corev1.PersistentVolumeClaim) verdict.Code {
	switch {
	case o.lacksVolume(events, claims) || o.lacksSandbox(events) || o.anyContainer(starved):
		return verdict.ClusterUnhealthy
	case o.harnessAtFault() || o.stalled(events):
		return verdict.HarnessError
	}
	return ""
}

// harnessAtFault reports whether the harness or its machine is known to keep the object from being ready.
func (o unreadyObject) harnessAtFault() bool {
	return o.anyContainer(func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == imageMissing
	}) ||
		slices.ContainsFunc(o.members, func(pod Pod) bool {
			message := pod.condition(corev1.PodScheduled).Message
			return pod.Status.Reason == "Evicted" || slices.ContainsFunc(
				[]string{"Insufficient cpu", "Insufficient memory", "Too many pods", "untolerated taint"},
				func(lack string) bool { return strings.Contains(message, lack) })
		})
}

// stalled reports whether the cluster has started none of the object's unready pods and gives no reason, as
// happens on an overloaded machine.
func (o unreadyObject) stalled(events []corev1.Event) bool {
	if len(o.warnings(events)) > 0 || o.cannotStart() || o.reason != "" {
		return false
	}
	return !slices.ContainsFunc(o.members, func(pod Pod) bool {
		return !pod.Ready() && (pod.started() || pod.condition(corev1.PodScheduled).Status == corev1.ConditionFalse)
	})
}

// warnings lists the reasons of the events about the object and its unready pods.
func (o unreadyObject) warnings(events []corev1.Event) []string {
	var reasons []string
	for _, event := range events {
		about := subject(event)
		if about == o.name || slices.ContainsFunc(o.members, func(pod Pod) bool { return !pod.Ready() && about == "pod/"+pod.Name }) {
			reasons = append(reasons, reasonOf(event))
		}
	}
	return reasons
}

func (o unreadyObject) reasons(events []corev1.Event, claims []corev1.PersistentVolumeClaim) []string {
	var reasons []string
	add := func(reason string) {
		if reason != "" && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	if o.pods > 0 {
		add(fmt.Sprintf("%d of %d pods ready", countReady(o.members), o.pods))
	}
	add(o.reason)
	for _, pod := range o.members {
		if pod.Ready() {
			continue
		}
		add(whyUnready(pod))
		for _, claim := range unboundClaims(pod, claims) {
			add("claim " + claim.Name + " is not bound")
		}
	}
	for _, reason := range o.warnings(events) {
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
		return why + whyNotStarted(c.State.Waiting, last)
	}
	return ""
}

// startFailures put what the kubelet and the runtime say into words that cannot quote the application.
var startFailures = []struct {
	message *regexp.Regexp
	words   string
}{
	{regexp.MustCompile(`exec: .*(not found in|no such file)`), "its command is not in the image"},
	{regexp.MustCompile(`exec: .*(permission denied|is a directory)`), "its command is not executable"},
	{regexp.MustCompile(`no command specified`), "neither it nor its image has a command"},
	{regexp.MustCompile(`chdir to cwd`), "it cannot enter its working directory"},
	{regexp.MustCompile(`runAsNonRoot`), "it has runAsNonRoot, and its image's user is root or has no number"},
	{regexp.MustCompile(`(secret|configmap) "([a-z0-9.-]+)" not found`), "nothing makes the $1 $2"},
	{regexp.MustCompile(`couldn't find key ([\w.-]+) in (Secret|ConfigMap) [^/]+/([a-z0-9.-]+)`), "the $2 $3 has no key $1"},
}

func whyNotStarted(waiting *corev1.ContainerStateWaiting, last *corev1.ContainerStateTerminated) string {
	message := cmp.Or(waiting, &corev1.ContainerStateWaiting{}).Message
	if last != nil && last.Reason == startError { // the message of any other end is the application's own
		message = last.Message
	}
	for _, known := range startFailures {
		if match := known.message.FindStringSubmatchIndex(message); match != nil {
			return ", since " + string(known.message.ExpandString(nil, known.words, message, match))
		}
	}
	return ""
}

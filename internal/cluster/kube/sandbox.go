package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// sandboxReasons are the kubelet's reasons for failing to make a pod's cgroup, namespaces or network. None of the
// application's code has run by then.
var sandboxReasons = []string{"FailedCreatePodSandBox", "FailedCreatePodContainer", "FailedPodSandBoxStatus", "NetworkNotReady"}

const (
	// sandboxRepeat is how far apart two failures must be to count as two attempts. The kubelet remembers for 5 s that
	// the network was not ready.
	sandboxRepeat = 8 * time.Second
	// sandboxRetry is time enough for the kubelet's retry, which comes within 15 s. It reports no second failure if it
	// cannot even remove what the first one left.
	sandboxRetry = 20 * time.Second
)

// exhausted matches the errors of a machine that has run out of something.
var exhausted = regexp.MustCompile(`no space left on device|too many open files|disk quota exceeded`)

// sandboxCauses put the kubelet's message into our own words, since it may quote the pod. The first match counts.
var sandboxCauses = []struct {
	message *regexp.Regexp
	cause   string
}{
	{exhausted, "the machine has run out of disk space, file descriptors or inotify instances"},
	{regexp.MustCompile(`setup network|network is not ready`), "its network plugin failed"},
	{regexp.MustCompile(`sandbox image`), "it lacks the pause image"},
	{regexp.MustCompile(`sysctl`), "the kernel refused one of the pod's sysctls"},
	{regexp.MustCompile(`OOM-killed`), "the container runtime does not fit the pod's memory limit"},
	{regexp.MustCompile(`(?i)cgroup|bpf`), "the pod's cgroup could not be set up"},
	{regexp.MustCompile(``), "its container runtime failed"},
}

// A sandboxFailure is the period in which the node failed to start one pod.
type sandboxFailure struct {
	first time.Time
	last  corev1.Event
}

func sandboxFailures(events []corev1.Event) []sandboxFailure {
	events = slices.SortedStableFunc(slices.Values(events), func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	var failures []sandboxFailure
	byPod := map[types.UID]int{}
	for _, event := range events {
		if !slices.Contains(sandboxReasons, reasonOf(event)) {
			continue
		}
		i, seen := byPod[event.InvolvedObject.UID]
		if !seen {
			i, byPod[event.InvolvedObject.UID] = len(failures), len(failures)
			failures = append(failures, sandboxFailure{first: event.FirstTimestamp.Time})
		}
		failures[i].last = event
	}
	return failures
}

// holdsBack reports whether the failure is about this pod, and the pod still has no sandbox.
func (f sandboxFailure) holdsBack(pod Pod) bool {
	return pod.UID == f.last.InvolvedObject.UID && !pod.Terminating() && !pod.finished() &&
		pod.condition(corev1.PodReadyToStartContainers).Status != corev1.ConditionTrue
}

// retried reports whether the kubelet has had its second chance.
func (f sandboxFailure) retried(now time.Time) bool {
	return f.last.LastTimestamp.Sub(f.first) >= sandboxRepeat || now.Sub(f.first) >= sandboxRetry
}

func (f sandboxFailure) finding() verdict.Finding {
	var cause string
	for _, known := range sandboxCauses {
		if cause = known.cause; known.message.MatchString(f.last.Message) {
			break
		}
	}
	return verdict.Found(verdict.ClusterUnhealthy, "the node cannot start a pod (%s): %s; `shakedown logs` has the kubelet's message", f.last.Reason, cause)
}

// refusalsOfTheDead is after how many refused connections, a second apart, the API server is taken to be gone. A stalled
// one still accepts them.
const refusalsOfTheDead = 10

// whilePodsCanStart runs work that waits for a namespace's pods. If the node keeps failing to start one, or the cluster has
// stopped, it ends the work and returns a finding. The kubelet's message then goes to log, which may be nil.
func (c *Client) whilePodsCanStart(ctx context.Context, namespace string, log io.Writer, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure sandboxFailure
	var stuck bool
	var refusals int
	var watching wait.Group
	watching.Start(func() {
		_ = wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
			events, err := c.warningEvents(ctx, namespace)
			if refusals++; !errors.Is(err, syscall.ECONNREFUSED) {
				refusals = 0
			}
			failure, stuck = c.stuckPod(ctx, namespace, events)
			return stuck || refusals == refusalsOfTheDead, nil
		})
		stop()
	})
	err := work(ctx)
	stop()
	watching.Wait()
	switch {
	case err != nil && refusals == refusalsOfTheDead:
		return verdict.Found(verdict.ClusterUnhealthy, "the cluster has stopped")
	case err == nil || !stuck:
		return err
	case log != nil:
		fmt.Fprintf(log, "%s: %s: %s\n", subject(failure.last), failure.last.Reason, failure.last.Message)
	}
	return failure.finding()
}

// stuckPod finds nothing while the API server does not answer, which the monitor records.
func (c *Client) stuckPod(ctx context.Context, namespace string, events []corev1.Event) (_ sandboxFailure, stuck bool) {
	for _, failure := range sandboxFailures(events) {
		if !failure.retried(time.Now()) {
			continue
		}
		if pod, err := c.core.Pods(namespace).Get(ctx, failure.last.InvolvedObject.Name, metav1.GetOptions{}); err == nil && failure.holdsBack(Pod{pod}) {
			return failure, true
		}
	}
	return sandboxFailure{}, false
}

// sandboxOutages lists the times since origin in which the node failed to start one of the namespace's pods, such as
// the replacement for a fault's victim.
func (n *Namespace) sandboxOutages(ctx context.Context, origin time.Time) []evidence.Outage {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	events, _ := n.warningEvents(ctx) // the monitor records an API server that is this slow
	return outagesOf(sandboxFailures(events), n.all(), origin, time.Now())
}

// outagesOf joins the failures into one outage. Overstating it can never put blame on the candidate.
func outagesOf(failures []sandboxFailure, pods []Pod, origin, now time.Time) []evidence.Outage {
	offset := func(at time.Time) evidence.Millis { return evidence.Millis(max(0, at.Sub(origin).Milliseconds())) }
	failures = slices.DeleteFunc(failures, func(f sandboxFailure) bool {
		// An event's time is rounded down to a second.
		return f.last.LastTimestamp.Add(time.Second).Before(origin) && !slices.ContainsFunc(pods, f.holdsBack)
	})
	if len(failures) == 0 {
		return nil
	}
	outage := evidence.Outage{Part: "the node, when asked to start a pod,", From: offset(now)}
	for _, f := range failures {
		outage.From, outage.To = min(outage.From, offset(f.first)), max(outage.To, offset(f.last.LastTimestamp.Add(time.Second)))
		outage.Ongoing = outage.Ongoing || slices.ContainsFunc(pods, f.holdsBack)
	}
	if outage.Ongoing {
		outage.To = offset(now)
	}
	return []evidence.Outage{outage}
}

func (o unreadyObject) lacksSandbox(events []corev1.Event) bool {
	return slices.ContainsFunc(sandboxFailures(events), func(f sandboxFailure) bool { return slices.ContainsFunc(o.members, f.holdsBack) })
}

// starved reports whether the runtime could not make or start a container because the machine ran out of something.
func starved(c corev1.ContainerStatus) bool {
	waiting, last := c.State.Waiting, c.LastTerminationState.Terminated
	if c.State.Terminated != nil {
		last = c.State.Terminated
	}
	return waiting != nil && waiting.Reason == "CreateContainerError" && exhausted.MatchString(waiting.Message) ||
		last != nil && last.Reason == startError && c.State.Running == nil && exhausted.MatchString(last.Message)
}

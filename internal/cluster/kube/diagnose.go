package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	logLines = 100
	logBytes = 32 << 10
)

func (n *Namespace) warningEvents(ctx context.Context) ([]corev1.Event, error) {
	return n.client.warningEvents(ctx, n.Name())
}

func (c *Client) warningEvents(ctx context.Context, namespace string) ([]corev1.Event, error) {
	list, err := c.core.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning})
	if err != nil {
		return nil, fmt.Errorf("list the events of %s: %w", namespace, err)
	}
	return list.Items, nil
}

func subject(event corev1.Event) string {
	return strings.ToLower(event.InvolvedObject.Kind) + "/" + event.InvolvedObject.Name
}

var reasonWord = regexp.MustCompile(`^[A-Z][A-Za-z]{1,47}$`)

// reasonOf returns a reason only if a Kubernetes component reported it, since an application can write events too.
func reasonOf(event corev1.Event) string {
	reporter := cmp.Or(event.Source.Component, event.ReportingController)
	ours := reporter == "kubelet" || reporter == "default-scheduler" || strings.HasSuffix(reporter, "-controller") || reporter == "horizontal-pod-autoscaler"
	if !ours || !reasonWord.MatchString(event.Reason) {
		return "Other"
	}
	return event.Reason
}

// Warnings counts the namespace's warning events by reason.
func (n *Namespace) Warnings(ctx context.Context) (map[string]int, error) {
	events, err := n.warningEvents(ctx)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, event := range events {
		times := max(event.Count, 1)
		if event.Series != nil {
			times = max(times, event.Series.Count)
		}
		counts[reasonOf(event)] += int(times)
	}
	return counts, nil
}

// Diagnose writes the warning events and the end of each container's log. All of it is raw, so it must
// be scrubbed, and stay on this machine.
func (n *Namespace) Diagnose(ctx context.Context, w io.Writer) error {
	events, err := n.warningEvents(ctx)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, event := range events {
		fmt.Fprintf(&text, "warning: %s: %s: %s\n", subject(event), event.Reason, event.Message)
	}
	for _, pod := range n.all() {
		for _, c := range pod.statuses() {
			if c.LastTerminationState.Terminated != nil {
				n.client.writeLog(ctx, &text, pod, c.Name, true)
			}
			if c.State.Waiting == nil {
				n.client.writeLog(ctx, &text, pod, c.Name, false)
			}
		}
	}
	_, err = text.WriteTo(w)
	return err
}

func (c *Client) writeLog(ctx context.Context, text io.Writer, pod Pod, container string, previous bool) {
	log, err := c.core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: container, Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes)),
	}).DoRaw(ctx)
	if err != nil {
		log = []byte("no log: " + err.Error())
	}
	if len(log) >= logBytes {
		// The limit may have cut a secret in two, and half of one would get past scrubbing.
		log = append(log[:bytes.LastIndexByte(log, '\n')+1], "[cut]"...)
	}
	if previous {
		container += ", before its last restart"
	}
	if len(log) > 0 {
		fmt.Fprintf(text, "--- pod/%s, container %s\n%s\n", pod.Name, container, bytes.TrimRight(log, "\n"))
	}
}

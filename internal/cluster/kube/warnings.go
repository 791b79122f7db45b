package kube

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Warnings counts the namespace's warning events by reason, leaving out those that had stopped by some time.
func (n *Namespace) Warnings(ctx context.Context, since time.Time) (map[string]int, error) {
	events, err := n.warningEvents(ctx)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, event := range events {
		if lastSeen(event).Before(since) {
			continue
		}
		times := max(event.Count, 1)
		if event.Series != nil {
			times = max(times, event.Series.Count)
		}
		counts[reasonOf(event)] += int(times)
	}
	return counts, nil
}

func lastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time)
}

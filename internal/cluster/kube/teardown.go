package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// Delete starts to remove a namespace, and does not wait. A ref has no UID if the response to Create was lost,
// and then the labels and the stamp prove ownership.
func (c *Client) Delete(ctx context.Context, ref Ref) error {
	namespace, err := c.find(ctx, ref)
	if err != nil || namespace == nil {
		return err
	}
	ref.UID = cmp.Or(ref.UID, string(namespace.UID))
	if err := ref.owns(namespace); err != nil {
		return err
	}
	if namespace.DeletionTimestamp == nil {
		err = c.core.Namespaces().Delete(ctx, ref.Name, *metav1.NewPreconditionDeleteOptions(ref.UID))
	}
	if err == nil {
		go c.deleteContents(context.WithoutCancel(ctx), ref)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete namespace %s: %w", ref.Name, err)
	}
	return nil
}

// deleteContents stops a deleted namespace's pods at once. The namespace controller would begin five seconds later,
// honour their grace periods, and need a second pass for the claims. It still finishes whatever fails here.
func (c *Client) deleteContents(ctx context.Context, ref Ref) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// Workloads can make no new pods here, and are left to the controller. Without them the garbage collector might delete
	// a pod first, with its whole grace period, and the kubelet does not shorten a stop that it has begun.
	for _, remove := range []func(context.Context, metav1.DeleteOptions, metav1.ListOptions) error{
		c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("services")).Namespace(ref.Name).DeleteCollection,
		c.core.Pods(ref.Name).DeleteCollection,
		c.core.PersistentVolumeClaims(ref.Name).DeleteCollection,
	} {
		// A collection's deletion takes no precondition, and pods have no label of ours. The name cannot pass to
		// another namespace while this one exists.
		if namespace, err := c.core.Namespaces().Get(ctx, ref.Name, metav1.GetOptions{}); err != nil || string(namespace.UID) != ref.UID {
			return
		}
		_ = remove(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, metav1.ListOptions{})
	}
}

// AwaitGone waits for a deleted namespace to disappear, and names what holds it if it does not.
func (c *Client) AwaitGone(ctx context.Context, ref Ref, within time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	return wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		namespace, err := c.find(ctx, ref)
		if err != nil || namespace == nil || ref.UID != "" && string(namespace.UID) != ref.UID {
			return true, err
		}
		if limited.Err() != nil {
			return true, verdict.Finding{
				Code: verdict.TeardownIncomplete, Check: "namespace/" + ref.Name,
				Detail: fmt.Sprintf("still there after %s: %s", within, c.blockers(ctx, namespace)),
			}
		}
		c.awaitDeletion(limited, namespace)
		return false, nil
	})
}

// awaitDeletion returns when the namespace is deleted or the watch ends.
func (c *Client) awaitDeletion(ctx context.Context, namespace *corev1.Namespace) {
	events, err := c.core.Namespaces().Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", namespace.Name).String(), ResourceVersion: namespace.ResourceVersion,
	})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Deleted {
			return
		}
	}
}

const maxBlockers = 5

func (c *Client) blockers(ctx context.Context, namespace *corev1.Namespace) string {
	if namespace.DeletionTimestamp == nil {
		return "it was never deleted"
	}
	var blockers []string
	for _, finalizer := range namespace.Finalizers {
		blockers = append(blockers, "the namespace has the finalizer "+finalizer)
	}
	for _, finalizer := range namespace.Spec.Finalizers {
		if finalizer != corev1.FinalizerKubernetes {
			blockers = append(blockers, "the namespace has the finalizer "+string(finalizer))
		}
	}
	for _, resource := range manifest.Resources() {
		list, err := c.dynamic.Resource(resource).Namespace(namespace.Name).List(ctx, metav1.ListOptions{})
		if err != nil {
			continue // the conditions below still say something
		}
		for _, item := range list.Items {
			o := manifest.Object{Unstructured: &item}
			if finalizers := o.GetFinalizers(); len(finalizers) > 0 {
				blockers = append(blockers, fmt.Sprintf("%s has the finalizer %s", o, strings.Join(finalizers, " and ")))
			} else if o.GetKind() == "Pod" {
				blockers = append(blockers, o.String()+" has not stopped")
			}
		}
	}
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && len(blockers) == 0 {
			blockers = append(blockers, "its controller reports "+condition.Reason)
		}
	}
	if len(blockers) == 0 {
		return "nothing holds it, but its controller has not finished"
	}
	slices.Sort(blockers)
	return someOf(blockers, maxBlockers)
}

// someOf keeps a list that goes into evidence short, and says how much it left out.
func someOf(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:most], "; "), len(items)-most)
	}
	return strings.Join(items, "; ")
}

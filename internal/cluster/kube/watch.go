package kube

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// A podSource is the part of the pod client that the view needs. The view does not use an informer, which cannot
// resume from a stored resource version and does not report lost events.
type podSource interface {
	List(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// start fills the view, and keeps it current until stop is called.
func (v *view) start(ctx context.Context, pods podSource) (stop func(), err error) {
	if err := v.list(ctx, pods); err != nil {
		return nil, err
	}
	if v.history.ResourceVersion != v.listed {
		// The API does not mark the end of the backlog, so a separate one-second watch reads it.
		if err := v.watch(ctx, pods, new(int64(1))); err != nil {
			return nil, err
		}
	}
	v.update(func() { v.live = true })
	watching, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(watching, func(ctx context.Context) {
			// An error shows as a view that is not live, and the next watch resumes where this one ended.
			_ = v.watch(ctx, pods, nil)
			v.update(func() { v.live = false })
		}, retryInterval)
	})
	return func() { cancel(); running.Wait() }, nil
}

func (v *view) list(ctx context.Context, pods podSource) error {
	list, err := pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	v.update(func() {
		v.byName, v.listed = map[string]Pod{}, list.ResourceVersion
		if v.history.ResourceVersion == "" {
			v.history.ResourceVersion = v.listed
		}
		for i := range list.Items {
			v.see(&list.Items[i])
		}
	})
	return nil
}

func (v *view) see(pod *corev1.Pod) {
	pod.ManagedFields = nil
	v.byName[pod.Name] = Pod{pod}
	v.history.record(Pod{pod})
}

// watch follows the pods until the server ends the stream. Where the server no longer has the events
// since our version, it counts a gap and starts again from the present.
func (v *view) watch(ctx context.Context, pods podSource, seconds *int64) error {
	err := v.stream(ctx, pods, seconds)
	if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		return err
	}
	v.update(func() {
		v.live = false
		v.history.Gaps++
	})
	if err := v.list(ctx, pods); err != nil {
		return err
	}
	v.update(func() { v.history.ResourceVersion = v.listed })
	return nil
}

func (v *view) stream(ctx context.Context, pods podSource, seconds *int64) error {
	events, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: v.history.ResourceVersion, AllowWatchBookmarks: true, TimeoutSeconds: seconds})
	if err != nil {
		return err
	}
	defer events.Stop()
	v.update(func() { v.live = true })
	for event := range events.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		v.update(func() { v.apply(event.Type, pod) })
	}
	return ctx.Err()
}

func (v *view) apply(event watch.EventType, pod *corev1.Pod) {
	v.history.ResourceVersion = pod.ResourceVersion
	if event == watch.Bookmark {
		return
	}
	if order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, v.listed); err == nil && order <= 0 {
		v.history.record(Pod{pod}) // from the backlog, and older than what the list showed
		return
	}
	v.see(pod)
	if event == watch.Deleted {
		delete(v.byName, pod.Name)
	}
}

// retryInterval spaces the attempts to reach an API server that is unavailable.
const retryInterval = 200 * time.Millisecond

type watchFunc func(context.Context, metav1.ListOptions) (watch.Interface, error)

// follow passes the current objects and then every change to see, under the view's lock, until ctx ends. The
// watch is open when it returns.
func (v *view) follow(ctx context.Context, open watchFunc, see func(watch.Event)) error {
	fromCache := metav1.ListOptions{ResourceVersion: "0"}
	events, err := open(ctx, fromCache)
	if err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if events == nil {
			reopened, err := open(ctx, fromCache)
			if err != nil {
				return
			}
			events = reopened
		}
		for event := range events.ResultChan() {
			v.update(func() { see(event) })
		}
		events.Stop()
		events = nil
	}, retryInterval)
	return nil
}

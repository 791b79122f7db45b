package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// A rollout follows a deployment until it is ready. Its maps are under the view's lock.
type rollout struct {
	*Namespace
	controllers map[string]progress
	endpoints   map[string]*discoveryv1.EndpointSlice
	// awaited holds the waves so far.
	awaited []manifest.Object
	// lastStarting is when something was last seen to be starting, as opposed to crashing.
	lastStarting time.Time
}

// progress is an object's status, as its controller reports it.
type progress struct {
	done, failed bool
	// pods is how many must be ready.
	pods int
	// reason comes from the condition that describes a failure, if there is one.
	reason string
}

func hasController(o manifest.Object) bool {
	return o.MakesPods() && o.GetKind() != "Pod" && o.GetKind() != "CronJob"
}

func (n *Namespace) watchRollout(ctx context.Context, objects []manifest.Object) (*rollout, error) {
	r := &rollout{Namespace: n, controllers: map[string]progress{}, endpoints: map[string]*discoveryv1.EndpointSlice{}}
	watched := map[schema.GroupVersionResource]bool{}
	for _, o := range objects {
		// An object in a version that is no longer served is reported when it is created.
		if resource := o.Resource(); hasController(o) && resource.Version == "v1" && !watched[resource] {
			watched[resource] = true
			if err := n.follow(ctx, n.client.dynamic.Resource(resource).Namespace(n.Name()).Watch, r.seeController); err != nil {
				return nil, fmt.Errorf("watch %s: %w", resource.Resource, err)
			}
		}
	}
	if err := n.follow(ctx, n.client.discovery.EndpointSlices(n.Name()).Watch, r.seeEndpoints); err != nil {
		return nil, fmt.Errorf("watch endpoints: %w", err)
	}
	return r, nil
}

func (r *rollout) seeController(event watch.Event) {
	if u, ok := event.Object.(*unstructured.Unstructured); ok {
		r.controllers[manifest.Object{Unstructured: u}.String()] = progressOf(u)
	}
}

func progressOf(u *unstructured.Unstructured) progress {
	var p progress
	holds := map[string]bool{}
	if object, err := status.GetObjectWithConditions(u.Object); err == nil {
		for _, c := range object.Status.Conditions {
			holds[c.Type] = c.Status == "True"
			if holds[c.Type] && (c.Type == "Failed" || c.Type == "ReplicaFailure") {
				p.reason = c.Reason
			}
		}
	}
	if u.GetKind() == "Job" { // kstatus calls a Job current once it has started
		p.done, p.failed = holds["Complete"] || holds["Suspended"], holds["Failed"]
		return p
	}
	p.pods = status.GetIntField(u.Object, ".spec.replicas", status.GetIntField(u.Object, ".status.desiredNumberScheduled", 0))
	if result, err := status.Compute(u); err == nil {
		p.done = result.Status == status.CurrentStatus
		p.failed = result.Status == status.FailedStatus
		if p.failed {
			p.reason = result.Conditions[0].Reason
		}
	}
	return p
}

// await waits until some objects are ready at once, or the deadline passes. It also ends if anything that has been
// applied cannot become ready, since they may be waiting for that.
func (r *rollout) await(ctx context.Context, objects []manifest.Object, deadline time.Time, timeout time.Duration) (verdict.Findings, error) {
	isWanted := func(unready unreadyObject) bool {
		return slices.ContainsFunc(objects, func(o manifest.Object) bool { return o.String() == unready.name })
	}
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var unready []unreadyObject
	late := r.WaitFor(limited, func() bool {
		if unready = r.unreadyObjects(); !slices.ContainsFunc(unready, isWanted) {
			unready = nil
		}
		return len(unready) == 0 || r.shouldGiveUp(unready, time.Now())
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case late != nil && (!r.Live() || len(unready) == 0):
		return nil, fmt.Errorf("the watch on the pods is broken: %w", late)
	case len(unready) == 0:
		return nil, nil
	case late != nil:
		return r.explain(ctx, unready, "not ready after "+timeout.String())
	default:
		return r.explain(ctx, unready, "not ready")
	}
}

// unreadyObjects lists the objects that are not ready. Claims are not listed, because one may stay pending until
// a later wave uses it, and a pod is not ready without its claims.
func (r *rollout) unreadyObjects() []unreadyObject {
	pods := r.all()
	r.mu.Lock()
	defer r.mu.Unlock()
	var candidates []unreadyObject
	for _, o := range r.awaited {
		switch name := o.String(); {
		case hasController(o):
			state := r.controllers[name]
			state.done = state.done && !awaitsAutoscaler(o, state.pods, r.awaited)
			candidates = append(candidates, unreadyObject{name: name, file: o.File, progress: state, members: podsOf(pods, name)})
		case o.GetKind() == "Pod":
			candidates = append(candidates, barePod(name, o.File, pods))
		}
	}
	return slices.DeleteFunc(candidates, func(o unreadyObject) bool { return o.done && countReady(o.members) >= o.pods })
}

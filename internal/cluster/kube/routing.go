package kube

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

const routingTimeout = time.Minute

func (r *rollout) seeEndpoints(event watch.Event) {
	if slice, ok := event.Object.(*discoveryv1.EndpointSlice); ok {
		r.endpoints[slice.Name] = slice
		if event.Type == watch.Deleted {
			delete(r.endpoints, slice.Name)
		}
	}
}

// awaitRouting waits until the Services route to their ready pods, without connecting to the application.
func (r *rollout) awaitRouting(ctx context.Context, client *rig.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 2*routingTimeout)
	defer cancel()
	services, err := r.client.core.Services(r.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list services: %w", err)
	}
	for deadline := time.Now().Add(routingTimeout); time.Now().Before(deadline); {
		var waiting string
		if err := r.WaitFor(ctx, func() bool { waiting = r.unpublished(services.Items); return waiting == "" }); err != nil {
			return fmt.Errorf("wait for the endpoints of service/%s: %w", waiting, err)
		}
		if routed, err := client.Routes(ctx, r.routings(services.Items)); routed || err != nil {
			return err
		}
	}
	return verdict.Found(verdict.HarnessError, "the cluster did not route the namespace's Services within %s", routingTimeout)
}

// routings lists each port of the Services that have an address, with the ready pods behind it.
func (r *rollout) routings(services []corev1.Service) (all []rig.Routing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, service := range services {
		address, err := netip.ParseAddr(service.Spec.ClusterIP)
		for _, port := range service.Spec.Ports {
			if err != nil || port.Protocol == corev1.ProtocolSCTP {
				continue
			}
			routing := rig.Routing{
				Address: netip.AddrPortFrom(address, uint16(port.Port)), Protocol: string(port.Protocol),
				Sticky: service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP,
			}
			for _, slice := range r.endpoints {
				hasPort := slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return p.Name != nil && *p.Name == port.Name })
				for _, pod := range readyPods(slice) {
					if hasPort && slice.Labels[discoveryv1.LabelServiceName] == service.Name {
						routing.Pods = append(routing.Pods, string(pod.UID))
					}
				}
			}
			if len(routing.Pods) > 0 {
				all = append(all, routing)
			}
		}
	}
	return all
}

// unpublished names a Service whose endpoints lack one of its ready pods.
func (r *rollout) unpublished(services []corev1.Service) string {
	pods := r.all()
	r.mu.Lock()
	defer r.mu.Unlock()
	published := map[[2]string]bool{}
	for _, slice := range r.endpoints {
		for _, pod := range readyPods(slice) {
			published[[2]string{slice.Labels[discoveryv1.LabelServiceName], pod.Name}] = true
		}
	}
	for _, service := range services {
		selector := labels.SelectorFromSet(service.Spec.Selector)
		for _, pod := range pods {
			if !selector.Empty() && selector.Matches(labels.Set(pod.Labels)) && pod.Ready() && !published[[2]string{service.Name, pod.Name}] {
				return service.Name
			}
		}
	}
	return ""
}

func readyPods(slice *discoveryv1.EndpointSlice) (pods []*corev1.ObjectReference) {
	for _, e := range slice.Endpoints {
		if e.TargetRef != nil && (e.Conditions.Ready == nil || *e.Conditions.Ready) {
			pods = append(pods, e.TargetRef)
		}
	}
	return pods
}

// ReadyEndpoints counts a workload's pods that are a ready endpoint of any Service. An endpoint
// whose pod is gone counts too, since it may have been one of them.
func (n *Namespace) ReadyEndpoints(ctx context.Context, workload scenarios.Workload) (int, error) {
	list, err := n.client.discovery.EndpointSlices(n.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, fmt.Errorf("list the endpoints of %s: %w", n.Name(), err)
	}
	// One pod may stand behind several Services.
	pods := map[string]bool{}
	for i := range list.Items {
		for _, ready := range readyPods(&list.Items[i]) {
			if pod, found := n.Pod(ready.Name); !found || pod.Workload() == workload.String() {
				pods[ready.Name] = true
			}
		}
	}
	return len(pods), nil
}

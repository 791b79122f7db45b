package kube

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shakedown/shakedown/internal/model/manifest"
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
// kube-proxy applies endpoints in the order written. So once all the others are written, a new Service is
// pointed at the rig, and a connection through that one proves the rest.
func (r *rollout) awaitRouting(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*routingTimeout)
	defer cancel()
	services, err := r.client.core.Services(r.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list services: %w", err)
	}
	var waiting string
	if err := r.WaitFor(ctx, func() bool { waiting = r.unpublished(services.Items); return waiting == "" }); err != nil {
		return fmt.Errorf("wait for the endpoints of service/%s: %w", waiting, err)
	}
	ip, err := r.publishRig(ctx)
	if err != nil {
		return fmt.Errorf("publish the rig's ready port: %w", err)
	}
	routed, err := r.reaches(ctx, manifest.RigName, ip, routingTimeout)
	if err == nil && !routed {
		return verdict.Found(verdict.HarnessError, "the cluster did not route the namespace's Services within %s", routingTimeout)
	}
	return err
}

func (n *Namespace) publishRig(ctx context.Context) (clusterIP string, err error) {
	owner := n.ref.Owner.labels()
	service, err := n.client.core.Services(n.Name()).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{GenerateName: rig.Prefix + "ready-", Labels: owner},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: rig.ReadyPort}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	_, err = n.client.discovery.EndpointSlices(n.Name()).Create(ctx, &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: service.Name, Labels: labels.Merge(owner, labels.Set{discoveryv1.LabelServiceName: service.Name})},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{n.rigIP()}}},
		Ports:       []discoveryv1.EndpointPort{{Port: new(int32(rig.ReadyPort))}},
	}, metav1.CreateOptions{})
	return service.Spec.ClusterIP, err
}

// unpublished names a Service whose endpoints lack one of its ready pods.
func (r *rollout) unpublished(services []corev1.Service) string {
	pods := r.all()
	r.mu.Lock()
	defer r.mu.Unlock()
	published := map[[2]string]bool{}
	for _, slice := range r.endpoints {
		for _, pod := range readyPods(slice) {
			published[[2]string{slice.Labels[discoveryv1.LabelServiceName], pod}] = true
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

func readyPods(slice *discoveryv1.EndpointSlice) []string {
	var names []string
	for _, e := range slice.Endpoints {
		if e.TargetRef != nil && (e.Conditions.Ready == nil || *e.Conditions.Ready) {
			names = append(names, e.TargetRef.Name)
		}
	}
	return names
}

// ReadyEndpoints counts the ready endpoints, in any Service, that are a workload's pods. An endpoint
// whose pod is gone counts too, since it may have been one of them.
func (n *Namespace) ReadyEndpoints(ctx context.Context, workload scenarios.Workload) (int, error) {
	list, err := n.client.discovery.EndpointSlices(n.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, fmt.Errorf("list the endpoints of %s: %w", n.Name(), err)
	}
	count := 0
	for i := range list.Items {
		for _, name := range readyPods(&list.Items[i]) {
			if pod, found := n.Pod(name); !found || pod.Workload() == workload.String() {
				count++
			}
		}
	}
	return count, nil
}

// apiServer finds the addresses behind the kubernetes Service, which are what a network policy sees.
func (c *Client) apiServer(ctx context.Context) ([]manifest.Endpoint, error) {
	slice, err := c.discovery.EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("find the API server's address: %w", err)
	}
	var endpoints []manifest.Endpoint
	for _, e := range slice.Endpoints {
		for _, port := range slice.Ports {
			if ip, err := netip.ParseAddr(e.Addresses[0]); err == nil && port.Port != nil {
				endpoints = append(endpoints, manifest.Endpoint{Address: scenarios.Address{Host: ip.String(), Port: int(*port.Port)}, IPs: []netip.Addr{ip}})
			}
		}
	}
	return endpoints, nil
}

// Resolve looks up outside hosts on this machine, since a network policy knows only addresses.
func Resolve(ctx context.Context, hosts []scenarios.Address) ([]manifest.Endpoint, error) {
	var endpoints []manifest.Endpoint
	for _, host := range hosts {
		ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", host.Host)
		if err != nil {
			return nil, fmt.Errorf("resolve the egress host %s: %w", host.Host, err)
		}
		for i, ip := range ips {
			ips[i] = ip.Unmap()
		}
		slices.SortFunc(ips, netip.Addr.Compare)
		endpoints = append(endpoints, manifest.Endpoint{Address: host, IPs: slices.Compact(ips)})
	}
	return endpoints, nil
}

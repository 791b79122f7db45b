package kube

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/crypto/x509roots/fallback/bundle"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// entrust lets whoever has a token direct the rig in this namespace. The rig reads that from the API server, so
// reaching its controls is not enough to command it.
func (n *Namespace) entrust(ctx context.Context, token string) error {
	if token == "" {
		return errors.New("the rig needs a token")
	}
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: %q}}}`, n.ref.UID, label.Token, rig.HashToken(token))
	_, err := n.client.core.Namespaces().Patch(ctx, n.Name(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// enrolment has no Services yet, since they get their addresses only as they are made.
func (n *Namespace) enrolment(ctx context.Context, d Deployment) (rig.Enrolment, error) {
	e := rig.Enrolment{Name: n.Name(), Services: map[netip.Addr]string{}}
	apiServer, err := n.client.apiServer(ctx)
	if err != nil {
		return e, err
	}
	if e.Fence, err = d.Plan.Fence(d.Objects, apiServer); err != nil {
		return e, err
	}
	for _, name := range slices.Sorted(maps.Keys(d.Plan.Project.Witnesses)) {
		e.Witnesses = append(e.Witnesses, rig.Witness{Name: name, Witness: d.Plan.Project.Witnesses[name]})
	}
	e.Relayed, err = d.Plan.Links(d.Plan.Relayed, d.Objects)
	return e, err
}

// enrol puts the namespace in the rig's care, and gives its pods the authority for the witnesses' hosts.
func (n *Namespace) enrol(ctx context.Context, d Deployment, e rig.Enrolment) error {
	enrolled, err := d.Rig.Enrol(ctx, e)
	if err != nil || enrolled.Authority == "" {
		return err
	}
	authorities := []byte(enrolled.Authority)
	// For some clients the file replaces all that they trust, so egress hosts need the public authorities in it.
	if len(d.Plan.Project.Egress) > 0 {
		for root := range bundle.Roots() {
			if root.Constraint == nil {
				authorities = append(authorities, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
			}
		}
	}
	trust, err := manifest.Trust(string(authorities), d.Plan)
	if err != nil {
		return err
	}
	return n.createOwn(ctx, []manifest.Object{trust})
}

// addServices notes the addresses of the Services among some stored objects.
func addServices(e rig.Enrolment, stored []manifest.Object) {
	for _, o := range stored {
		clusterIP, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP")
		if address, err := netip.ParseAddr(clusterIP); err == nil {
			e.Services[address] = o.GetName()
		}
	}
}

// apiServer returns the addresses at which pods reach the API server: that of its Service, and then its own.
func (c *Client) apiServer(ctx context.Context) ([]netip.AddrPort, error) {
	service, serviceErr := c.core.Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	slice, sliceErr := c.discovery.EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err := errors.Join(serviceErr, sliceErr); err != nil {
		return nil, fmt.Errorf("read the API server's address: %w", err)
	}
	var addresses []netip.AddrPort
	add := func(ip string, port int32) {
		if address, err := netip.ParseAddr(ip); err == nil {
			addresses = append(addresses, netip.AddrPortFrom(address, uint16(port)))
		}
	}
	add(service.Spec.ClusterIP, service.Spec.Ports[0].Port)
	for _, e := range slice.Endpoints {
		for _, port := range slice.Ports {
			add(e.Addresses[0], *port.Port)
		}
	}
	return addresses, nil
}

// Resolve looks up outside hosts on this machine, since the fence knows only addresses.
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

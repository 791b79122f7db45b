//go:build linux

package server

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig/cni"
	"github.com/shakedown/shakedown/internal/rig/tap"
)

// Add implements cni.Handler. It leaves alone the pods of a namespace that the harness did not make.
func (s *Server) Add(ctx context.Context, sandbox cni.Sandbox, file *os.File) error {
	p, err := s.identify(ctx, sandbox)
	if p == nil {
		return errors.Join(err, file.Close())
	}
	if p.tap, err = tap.New(file); err != nil {
		return err
	}
	if err := p.tap.Start(tap.Config{Node: p.nodeAddresses, DNS: s.node.DNS}, p); err != nil {
		p.tap.Close()
		return err
	}
	go p.serveDNS()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sandboxes[sandbox.ID] = p
	p.namespace.add(p)
	return p.namespace.repartition()
}

// identify asks the API server whose pod a sandbox is for. The pod is nil for a bystander's.
func (s *Server) identify(ctx context.Context, sandbox cni.Sandbox) (*pod, error) {
	owner, err := s.node.API.Namespace(ctx, sandbox.Namespace)
	if err != nil {
		return nil, err
	}
	n := s.namespace(owner.Metadata.UID)
	if n == nil && owner.Metadata.Annotations[label.Token] != "" && owner.Metadata.Annotations[label.Stamp] == owner.Metadata.UID {
		return nil, errors.New("the rig has restarted since the pod's namespace was enrolled")
	} else if n == nil {
		return nil, nil
	}
	object, err := s.node.API.Pod(ctx, sandbox.Namespace, sandbox.Pod)
	if err != nil {
		return nil, err
	} else if object.Metadata.UID != sandbox.PodUID || !sandbox.IP.IsValid() {
		return nil, errors.New("the pod has been deleted, or has no IPv4 address")
	}
	p := &pod{
		Pod:       network.Pod{Name: sandbox.Pod, UID: sandbox.PodUID, Workload: object.Metadata.Annotations[label.Workload], Labels: object.Metadata.Labels, Ports: map[string]int{}},
		namespace: n, ip: sandbox.IP, arrivals: map[uint32]arrival{},
		nodeAddresses: slices.DeleteFunc([]netip.Addr{s.node.IP, sandbox.Gateway}, func(a netip.Addr) bool { return !a.Is4() }),
	}
	for _, c := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
		for _, port := range c.Ports {
			p.Ports[port.Name] = port.ContainerPort
		}
	}
	p.cgroup, err = s.node.Cgroups.Pod(p.UID)
	if err != nil {
		return nil, err
	}
	p.cgroup.Sandbox = sandbox.ID
	return p, nil
}

// Remove implements cni.Handler.
func (s *Server) Remove(id string) {
	s.mu.Lock()
	p := s.sandboxes[id]
	delete(s.sandboxes, id)
	s.mu.Unlock()
	if p != nil {
		p.namespace.remove(p)
		_ = p.namespace.repartition() // the next renewal tries again, and reports
		p.namespace.proxy.Disconnect(&p.Pod)
		p.tap.Close()
		p.cgroup.Close()
	}
}

func (n *namespace) add(p *pod) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if earlier := n.pods[p.UID]; earlier != nil {
		p.cgroup.Continue(earlier.cgroup)
	}
	n.pods[p.UID], n.addresses[p.ip] = p, p
}

func (n *namespace) remove(p *pod) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.addresses[p.ip] == p {
		n.addresses[p.ip] = nil
	}
}

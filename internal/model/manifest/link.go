package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/scenarios"
)

// Links is Link for several.
func (p Instrumentation) Links(links []scenarios.Link, objects Objects) (all []network.Link, _ error) {
	for _, link := range links {
		resolved, err := p.Link(link, objects)
		if err != nil {
			return nil, err
		}
		all = append(all, resolved)
	}
	return all, nil
}

// Link says which connections a link means. With no From, anything may call. It fails for ends that are not in the project.
func (p Instrumentation) Link(link scenarios.Link, objects Objects) (network.Link, error) {
	resolved, err := p.callee(link.To, objects)
	if err != nil {
		return resolved, err
	}
	for _, caller := range link.From {
		if _, found := objects.Workload(caller); !found {
			return resolved, fmt.Errorf("%s is not in the manifests", caller)
		}
		resolved.From = append(resolved.From, caller.String())
	}
	for _, o := range objects {
		if len(link.From) == 0 && o.MakesPods() {
			resolved.From = append(resolved.From, o.String())
		}
	}
	return resolved, nil
}

func (p Instrumentation) callee(to scenarios.Address, objects Objects) (link network.Link, err error) {
	if workload, isWorkload := to.Workload(); isWorkload {
		if _, found := objects.Workload(workload); !found {
			return link, fmt.Errorf("%s is not in the manifests", workload)
		}
		return network.Link{Workload: workload.String(), Port: network.Port{Protocol: network.TCP, Number: to.Port}}, nil
	}
	if slices.Contains(p.Project.Egress, to) {
		endpoint, _ := find(p.Egress, func(e Endpoint) bool { return e.Address == to })
		return network.Link{Outside: endpoint.addresses()}, nil
	}
	name, local := ServiceName(to.Host, p.Project.Deploy.Namespace)
	for own, witness := range p.Project.Witnesses {
		switch {
		case (own != name || !local) && !witness.HasHost(to.Host):
		case witness.ListensOn(to.Port):
			return network.Link{Witness: own}, nil
		default:
			return link, fmt.Errorf("the witness %s listens on port %d, not %d", own, cmp.Or(witness.Port, 80), to.Port)
		}
	}
	if service, found := objects.Service(name); found && local {
		return service.link(to.Port)
	}
	return link, errors.New("it leads to no Service, workload, witness or egress entry; check the name in `to`")
}

// link leads to the pods behind a Service's port. A headless Service translates no port.
func (s Service) link(port int) (link network.Link, err error) {
	if !s.HasPort(port) {
		return link, fmt.Errorf("the Service %s has no TCP port %d", s.Name, port)
	}
	link = network.Link{Service: s.Name, ServicePort: port, Port: network.Port{Protocol: network.TCP, Number: port}}
	if len(s.Selector) > 0 {
		link.Pods = new(network.Selector(labels.FormatLabels(s.Selector)))
	}
	if p, _ := find(s.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == port && isTCP(p) }); !s.Headless {
		link.Port.Number, link.Port.Name = cmp.Or(int(p.TargetPort.IntVal), port), p.TargetPort.StrVal
	}
	return link, nil
}

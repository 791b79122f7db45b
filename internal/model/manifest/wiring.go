package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/scenarios"
)

// Wiring is what the rig must serve, and on which of its pod's ports.
type Wiring struct {
	Routes []Route
	// Witnesses maps each witness to its port.
	Witnesses map[string]int

	redirects []*redirect
}

// A Route is one proxy in the rig.
type Route struct {
	// Name is the link's name. If Link is false, the route only forwards another port of a linked host.
	Name     string
	Link     bool
	Port     int
	Upstream string
	// Witness takes the place of Upstream where the route ends at one.
	Witness string
}

// A redirect is a Service that sends some clients' traffic for one host through the rig. A pod resolves a name to one
// address, so all the links from one client to one host share a redirect.
type redirect struct {
	service string
	host    host
	clients []scenarios.Workload
	// ports maps each of the host's ports to the rig's.
	ports map[int]int
}

// A host is what a link leads to: a Service, a witness or an outside host.
type host struct {
	name    string
	outside bool
	witness bool
	ports   []int
	// pod is the name that a StatefulSet's only pod has under this Service.
	pod string
}

// Wire assigns the rig's ports. It fails for a link that Check refuses.
func Wire(objects []Object, project scenarios.Project) (Wiring, error) {
	wiring, refusals := wire(objects, project)
	if len(refusals) > 0 {
		return Wiring{}, refusals[0].Finding()
	}
	return wiring, nil
}

func wire(objects Objects, project scenarios.Project) (Wiring, []Refusal) {
	w := Wiring{Witnesses: map[string]int{}}
	for _, name := range slices.Sorted(maps.Keys(project.Witnesses)) {
		w.Witnesses[name] = w.nextPort()
	}
	var refusals []Refusal
	for _, name := range slices.Sorted(maps.Keys(project.Links)) {
		if err := w.addLink(name, objects, project); err != nil {
			refusals = append(refusals, refuseSetting("link", name, err))
		}
	}
	w.mergeRedirects()
	for i, d := range w.redirects {
		d.service = namePrefix + "link-" + strconv.Itoa(i+1)
		for _, port := range d.host.ports {
			if d.ports[port] == 0 {
				d.ports[port] = w.passThrough(d.host, port)
			}
		}
	}
	return w, refusals
}

func (w *Wiring) nextPort() int { return firstRigPort + len(w.Witnesses) + len(w.Routes) }

func (w *Wiring) addRoute(name string, link bool, to host, port int) int {
	route := Route{Name: name, Link: link, Port: w.nextPort(), Upstream: scenarios.Address{Host: to.name, Port: port}.String()}
	if to.witness {
		route.Witness, route.Upstream = to.name, ""
	}
	w.Routes = append(w.Routes, route)
	return route.Port
}

func (w *Wiring) passThrough(to host, port int) int {
	name := fmt.Sprintf("through-%s-%d", to.name, port)
	if route, found := find(w.Routes, func(r Route) bool { return !r.Link && r.Name == name }); found {
		return route.Port
	}
	return w.addRoute(name, false, to, port)
}

func (w *Wiring) addLink(name string, objects Objects, project scenarios.Project) error {
	link := project.Links[name]
	to, err := findHost(link.To, objects, project)
	if err != nil {
		return err
	}
	rigPort := w.addRoute(name, true, to, link.To.Port)
	for _, client := range link.From {
		if err := checkClient(client, to, objects, project.Deploy.Namespace); err != nil {
			return err
		}
		d, found := find(w.redirects, func(d *redirect) bool { return d.host.name == to.name && d.clients[0] == client })
		if !found {
			d = &redirect{host: to, clients: []scenarios.Workload{client}, ports: map[int]int{}}
			w.redirects = append(w.redirects, d)
		}
		if taken := d.ports[link.To.Port]; taken != 0 && taken != rigPort {
			other, _ := find(w.Routes, func(r Route) bool { return r.Port == taken })
			return fmt.Errorf("the link %s already covers this connection from %s; keep one of them", other.Name, client)
		}
		d.ports[link.To.Port] = rigPort
	}
	return nil
}

// mergeRedirects lets clients with the same links to a host share a Service.
func (w *Wiring) mergeRedirects() {
	var merged []*redirect
	for _, d := range w.redirects {
		if same, found := find(merged, func(m *redirect) bool { return maps.Equal(m.ports, d.ports) }); found {
			same.clients = append(same.clients, d.clients...)
		} else {
			merged = append(merged, d)
		}
	}
	w.redirects = merged
}

func findHost(to scenarios.Address, objects Objects, project scenarios.Project) (host, error) {
	if _, err := netip.ParseAddr(to.Host); err == nil {
		return host{}, errors.New("a link redirects a name, and this one leads to an IP address; use a host name")
	}
	if slices.Contains(project.Egress, to) {
		outside := host{name: to.Host, outside: true}
		for _, allowed := range project.Egress {
			if allowed.Host == to.Host {
				outside.ports = append(outside.ports, allowed.Port)
			}
		}
		return outside, nil
	}
	name, local := ServiceName(to.Host, project.Deploy.Namespace)
	if witness, found := project.Witnesses[name]; found && local {
		if port := witnessPort(witness); port != to.Port {
			return host{}, fmt.Errorf("the witness %s listens on port %d, not %d", name, port, to.Port)
		}
		return host{name: name, witness: true}, nil
	}
	if service, found := objects.Service(name); found && local {
		return serviceHost(service, to.Port, objects)
	}
	return host{}, errors.New("it leads to no Service, witness or egress entry; check the name in `to`")
}

func witnessPort(w scenarios.Witness) int { return cmp.Or(w.Port, 80) }

func serviceHost(service Service, port int, objects Objects) (host, error) {
	if !service.HasPort(port) {
		return host{}, fmt.Errorf("the Service %s has no TCP port %d", service.Name, port)
	}
	h := host{name: service.Name}
	for _, p := range service.Ports {
		if !isTCP(p) {
			return host{}, fmt.Errorf("port %d of the Service %s is %s, and a link carries only TCP; move that port to a Service of its own",
				p.Port, service.Name, p.Protocol)
		}
		h.ports = append(h.ports, int(p.Port))
		if service.Headless && p.TargetPort.IntVal != 0 {
			h.ports = append(h.ports, int(p.TargetPort.IntVal))
		}
	}
	for _, w := range objects.Workloads() {
		if !service.Headless || w.governingService != service.Name {
			continue
		}
		if w.Replicas > 1 {
			return host{}, fmt.Errorf("the headless Service %s gives each pod of %s its own name, and one link cannot stand in for them all; link to a Service with a cluster IP",
				service.Name, w.Workload)
		}
		h.pod = w.Name + "-0"
	}
	return h, nil
}

func checkClient(client scenarios.Workload, to host, objects Objects, namespace string) error {
	w, found := objects.Workload(client)
	if !found {
		return fmt.Errorf("%s is not in the manifests", client)
	}
	if to.pod != "" && w.governingService == to.name {
		return fmt.Errorf("%s is the pod behind %s, and its own name cannot be redirected", client, to.name)
	}
	names := to.names(namespace)
	if slices.ContainsFunc(w.Template.Spec.HostAliases, func(alias corev1.HostAlias) bool {
		return slices.ContainsFunc(alias.Hostnames, func(name string) bool { return slices.Contains(names, name) })
	}) {
		return fmt.Errorf("%s has its own hostAliases for %s, which would bypass the link; remove them with a patch", client, to.name)
	}
	return nil
}

// names lists all the names by which a pod in the namespace can ask for the host.
func (h host) names(namespace string) []string {
	if h.outside {
		return []string{h.name}
	}
	names := hostNames(h.name, namespace)
	if h.pod != "" {
		names = append(names, hostNames(h.pod+"."+h.name, namespace)...)
	}
	return names
}

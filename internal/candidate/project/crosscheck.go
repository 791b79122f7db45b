package project

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// An inventory holds the workloads and Services of one deployment, to check the names that a file uses.
type inventory struct {
	file      *source
	workloads map[string]manifest.Workload
	services  map[string]manifest.Service
}

func takeInventory(file *source, objects manifest.Objects) inventory {
	in := inventory{file: file, workloads: map[string]manifest.Workload{}, services: map[string]manifest.Service{}}
	for _, w := range objects.Workloads() {
		in.workloads[w.String()] = w
	}
	for _, s := range objects.Services() {
		in.services[s.Name] = s
	}
	return in
}

func (l *loader) checkProject(file *source) {
	l.inventory = takeInventory(file, l.Objects)
	for _, refusal := range manifest.Check(l.Objects, l.Project) {
		l.refusals = append(l.refusals, refusal)
		what, name, isSetting := strings.Cut(refusal.Object, " ")
		if section := map[string]string{"link": "links", "witness": "witnesses", "secret": "secrets"}[what]; isSetting && section != "" {
			file.report(strictyaml.At(section, name), "%s", refusal.Reason)
		} else {
			l.problems = append(l.problems, render.Locate(l.files, refusal))
		}
	}
	l.checkImages(file)
	// The links' workloads were checked with the links.
	l.inventory.check(&scenarios.Project{Workers: l.Project.Workers, Operations: l.Project.Operations, Witnesses: l.Project.Witnesses, Explore: l.Project.Explore})
}

func (l *loader) checkImages(file *source) {
	used := map[string]string{}
	for _, reference := range manifest.Objects(l.Objects).Images() {
		if repository, err := manifest.Repository(reference); err == nil {
			used[repository] = manifest.ShortName(repository)
		}
	}
	taken := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(l.Project.Images)) {
		repository, err := manifest.Repository(name)
		switch at := strictyaml.At("images", name); {
		case err != nil:
			file.fail(at, err)
		case used[repository] == "":
			file.report(at, "no container uses the image %q, so some other build would be qualified; %s", name, strictyaml.Suggest(name, slices.Collect(maps.Values(used))))
		case taken[repository] != "":
			file.report(at, "duplicate name: %q is the same repository; keep one of them", taken[repository])
		}
		taken[repository] = name
	}
}

func (l *loader) checkScenario(file *source, s *scenarios.Scenario) {
	objects, in := l.checkVariant(file, nil, l.Objects, s.Variant)
	own := *s
	own.Variant, own.Control = scenarios.Variant{}, nil
	in.check(&own)
	for _, name := range s.FaultNames() {
		fault, at := s.NamedFault(name)
		in.fault(at, fault)
		if gate, at := s.NamedGate(name); gate != nil {
			l.checkCallee(file, at, gate.To, objects)
		}
		l.checkCallee(file, at, fault.To, objects)
		l.checkRollout(file, at, *fault, objects)
	}
	if s.Control == nil {
		return
	}
	if _, weak := l.checkVariant(file, strictyaml.At("control"), objects, s.Control.Variant); len(s.Control.Patches) > 0 {
		weak.check(&own)
		for _, name := range s.FaultNames() {
			fault, at := s.NamedFault(name)
			weak.fault(at, fault)
		}
	}
}

// checkVariant applies a variant and checks the patched objects. A variant that only sets env needs no new check.
func (l *loader) checkVariant(file *source, at strictyaml.Path, base []manifest.Object, variant scenarios.Variant) ([]manifest.Object, inventory) {
	objects := applyVariant(base, variant, func(inner strictyaml.Path, err error) { file.fail(at.To(inner...), err) })
	if len(variant.Patches) == 0 {
		return objects, inventory{file, l.inventory.workloads, l.inventory.services}
	}
	for _, refusal := range manifest.Check(objects, l.Project) {
		if !slices.Contains(l.refusals, refusal) {
			l.refusals = append(l.refusals, refusal)
			file.report(at.To("patches"), "once patched, %s is refused: %s", refusal.Object, refusal.Reason)
		}
	}
	return objects, takeInventory(file, objects)
}

// check finds every workload, container and Service that a document names, and fills in default containers.
func (in inventory) check(root any) {
	strictyaml.Walk(root, func(p strictyaml.Place) bool {
		switch value := p.Value.Addr().Interface().(type) {
		case *scenarios.Workload:
			in.workload(p.Path, *value)
		case *scenarios.Fault:
			for i, w := range value.FromWorkloads() {
				in.workload(p.Path.To("from").Item(i), w)
			}
		case *scenarios.Callback:
			if service := (&scenarios.HTTPProbe{URL: value.URL}).Reach().Service; service.Host != "" {
				in.service(p.Path.To("url"), service)
			}
		case scenarios.ProbeKind:
			reach := value.Reach()
			if reach.Container != nil {
				in.container(p.Path, reach.Target, reach.Container)
			}
			if reach.Service.Host != "" {
				in.service(p.Path.To(reach.ServiceKey), reach.Service)
			}
		case *map[string]field.Expectation:
			for name := range *value {
				in.workloadField(p.Path.To(name), name, true)
			}
			return false
		case *string:
			if p.Tag.Get("format") != "cel" {
				break
			}
			if e, err := expr.Compile(*value); err == nil {
				for _, read := range e.Reads() {
					in.workloadField(p.Path, strings.TrimPrefix(read, field.Before+"."), false)
				}
			}
		}
		return true
	})
}

func (in inventory) workload(at strictyaml.Path, w scenarios.Workload) {
	if _, found := in.workloads[w.String()]; !found && w.Name != "" {
		in.file.report(at, "the manifests have no %s; %s", w, strictyaml.Suggest(w.String(), slices.Collect(maps.Keys(in.workloads))))
	}
}

func (in inventory) container(at strictyaml.Path, target scenarios.Workload, name *string) {
	w, found := in.workloads[target.String()]
	if !found {
		return
	}
	if container, found := w.Container(*name); found {
		*name = container.Name
	} else {
		in.file.report(at.To("container"), "%s has no container %q; %s", target, *name, strictyaml.Suggest(*name, w.ContainerNames()))
	}
}

func (in inventory) service(at strictyaml.Path, address scenarios.Address) {
	service, found := in.services[address.Host]
	switch {
	case !found:
		in.file.report(at, "the manifests have no Service %q; %s", address.Host, strictyaml.Suggest(address.Host, slices.Collect(maps.Keys(in.services))))
	case !service.HasPort(address.Port) && !service.Headless:
		var ports []string
		for _, p := range service.Ports {
			ports = append(ports, strconv.Itoa(int(p.Port)))
		}
		in.file.report(at, "the Service %s has no port %d; choose from %s", service.Name, address.Port, strings.Join(ports, ", "))
	}
}

// workloadField checks a field name under harness.workloads. Unless whole is set, a prefix of a name is enough.
func (in inventory) workloadField(at strictyaml.Path, name string, whole bool) {
	if !strings.HasPrefix(name, "harness.workloads.") {
		return
	}
	var known []string
	for _, w := range in.workloads {
		for _, figure := range []string{field.Ready, field.Restarts, field.OOMEvents} {
			known = append(known, field.OfWorkload(w.Name, figure))
		}
	}
	if !slices.ContainsFunc(known, func(k string) bool { return k == name || !whole && strings.HasPrefix(k, name+".") }) {
		in.file.report(at, "nothing observes the field %q; %s", name, strictyaml.Suggest(name, known))
	}
}

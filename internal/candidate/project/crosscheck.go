package project

import (
	"maps"
	"slices"
	"strconv"
	"strings"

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
			l.problems = append(l.problems, strictyaml.Fail(refusal.File, 0, "%s: %s", refusal.Object, refusal.Reason)...)
		}
	}
	l.checkImages(file)
	// The links' workloads were checked with the links.
	l.inventory.check(&scenarios.Project{Workers: l.Project.Workers, Operations: l.Project.Operations})
}

func (l *loader) checkImages(file *source) {
	used := map[string]string{}
	for _, reference := range manifest.Objects(l.Objects).Images() {
		if repository, err := manifest.Repository(reference); err == nil {
			used[repository] = strings.TrimPrefix(strings.TrimPrefix(repository, "docker.io/"), "library/")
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
		l.checkCallee(file, at, fault.To, objects)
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

// checkCallee checks the `to` of a fault that describes its own link.
func (l *loader) checkCallee(file *source, at strictyaml.Path, to scenarios.Address, objects manifest.Objects) {
	if _, err := (manifest.Instrumentation{Project: l.Project}).Link(scenarios.Link{To: to}, objects); err != nil && to.Host != "" {
		file.fail(at.To("to"), err)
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
			if _, found := in.workloads[value.String()]; !found && value.Name != "" {
				in.file.report(p.Path, "the manifests have no %s; %s", value, strictyaml.Suggest(value.String(), slices.Collect(maps.Keys(in.workloads))))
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

func (in inventory) fault(at strictyaml.Path, f *scenarios.Fault) {
	w, found := in.workloads[f.Target.String()]
	if !found {
		return
	}
	if w.Replicas == 0 {
		in.file.report(at.To("target"), "%s has no replicas, so there is nothing to break; give it some", f.Target)
	}
	if w.Replicas > 0 && w.Replicas == f.ScaledTo() {
		in.file.report(at.To("replicas"), "%s has %d replicas already, so this would do nothing; write another count", f.Target, w.Replicas)
	}
	traits := f.Kind.Traits()
	if traits.Scope == scenarios.OnContainer {
		f.AnyContainer = f.AnyContainer || f.Container == ""
		in.container(at, f.Target, &f.Container)
	}
	_, hasContainer := w.Container(f.Container)
	limit := scenarios.Bytes(w.MemoryLimit(f.Container))
	switch {
	case traits.WipesEmptyDirs && w.UsesEmptyDir() && !f.LosesData:
		in.file.report(at.To("target"), "scaling %s down wipes its emptyDir; give it a volume claim, or admit the loss with loses_data: true", f.Target)
	case !traits.NeedsMemoryLimit || !hasContainer:
	case limit == 0:
		in.file.report(at.To("target"), "the container %s has no memory limit, so the fault would fill the node; set resources.limits.memory", f.Container)
	case len(f.Headroom) > 0 && f.Headroom[0] >= limit:
		in.file.report(at.To("headroom"), "%s is not below the container's limit of %s, so it would do nothing; lower it", f.Headroom[0], limit)
	}
}

package project

import (
	"slices"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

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
	if w.Replicas == 1 && f.Kind == scenarios.Partition && slices.Contains(f.From, scenarios.Peers) {
		in.file.report(at.To("from"), "%s has one replica, and so no peers; name other workloads, or write all", f.Target)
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

// checkCallee checks the `to` of a fault that describes its own link.
func (l *loader) checkCallee(file *source, at strictyaml.Path, to scenarios.Address, objects manifest.Objects) {
	if _, err := (manifest.Instrumentation{Project: l.Project}).Link(scenarios.Link{To: to}, objects); err != nil && to.Host != "" {
		file.fail(at.To("to"), err)
	}
}

func (l *loader) checkRollout(file *source, at strictyaml.Path, f scenarios.Fault, objects manifest.Objects) {
	switch _, found := objects.Workload(f.Target); {
	case f.Kind != scenarios.Rollout || !found:
	case !objects.Rolls(f.Target):
		file.report(at.To("target"), "%s is paused, partitioned or updated on delete, so it would not replace its pods; patch its strategy, or use pod-delete", f.Target)
	case f.Revision() != "" && len(l.BuiltFor(f.Target, objects)) == 0:
		file.report(at.To("from"), "no image of %s is built from this repository, so every commit has the same; remove this key to restart it", f.Target)
	}
}

package scaffold

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/lint"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/scenarios"
)

// An exclusion is an object that is left out, and why.
type exclusion struct{ Name, Reason string }

// A removal is a patch that takes one field out of an object.
type removal struct{ Kind, Name, Path, Reason string }

// adapt fits the objects to an experiment's namespace. All that it does shows in the project file.
func (a *application) adapt(r *repository) {
	a.findNamespaces()
	a.exclude()
	a.findSecrets(r)
	for _, o := range a.objects {
		rights := slices.DeleteFunc(lint.Application{}.Insecure(o), func(f manifest.Flaw) bool { return !strings.HasSuffix(f.Field, ".capabilities.add") })
		for _, flaw := range slices.Concat(lint.Unplaceable(o), rights) {
			pointer := "/" + strings.NewReplacer(".", "/", "[", "/", "]", "").Replace(flaw.Field)
			a.Removals = append(a.Removals, removal{o.GetKind(), o.GetName(), pointer, cause(flaw.Reason)})
		}
	}
}

// cause leaves the remedy out of a reason, since init has applied it.
func cause(reason string) string {
	cause, _, _ := strings.Cut(reason, "; ")
	return redact.Line(cause)
}

// findNamespaces takes the one with the most workloads for the application's own.
func (a *application) findNamespaces() {
	workloads := map[string]int{}
	for _, o := range a.objects {
		if namespace := o.GetNamespace(); namespace != "" && o.Resource().Resource != "" {
			workloads[namespace] += len(manifest.Objects{o}.Workloads())
		}
	}
	names := slices.Sorted(maps.Keys(workloads))
	slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(workloads[y], workloads[x]) })
	// A chart's objects have lost its release's namespace already.
	if len(names) > 0 && slices.ContainsFunc(a.way, func(s scenarios.Source) bool { return s.Helm != nil }) {
		names = slices.Insert(names, 0, "default")
	}
	if len(names) > 0 {
		a.Namespace, a.Fold = names[0], names[1:]
	}
	a.objects = manifest.Fold(a.objects, a.project().Deploy)
}

func (a *application) project() scenarios.Project {
	return scenarios.Project{Deploy: scenarios.Deploy{Namespace: a.Namespace, Fold: a.Fold}}
}

// exclude leaves out what would be refused. It repeats, since a binding falls with its Role. A workload stays for
// validate to report, unless it is a Compose service that is not built here.
func (a *application) exclude() {
	for before := -1; before != len(a.Exclude); {
		before = len(a.Exclude)
		for _, refusal := range manifest.Check(a.objects, a.project()) {
			a.objects = slices.DeleteFunc(a.objects, func(o manifest.Object) bool {
				_, misspelt := o.Misspelt()
				if o.String() != refusal.Object || misspelt || refusal.Field == "metadata.name" || o.MakesPods() && (len(o.Flaws) == 0 || o.Recipe != nil) {
					return false
				}
				if !slices.ContainsFunc(a.Exclude, func(e exclusion) bool { return e.Name == o.String() }) {
					a.Exclude = append(a.Exclude, exclusion{o.String(), cause(refusal.Reason)})
				}
				return true
			})
		}
	}
}

// findSecrets adds the manifest of each Secret that pods need and the sources lack, or else has it generated.
func (a *application) findSecrets(r *repository) {
	a.Secrets = map[string][]string{}
	files := r.manifestFiles()
	slices.SortStableFunc(files, func(x, y manifestFile) int {
		return cmp.Compare(strings.Count(x.name, "/"), strings.Count(y.name, "/"))
	})
	for _, o := range a.objects {
		for _, need := range (lint.Application{Objects: a.objects}).Unmet(o) {
			isIt := func(other manifest.Object) bool { return other.String() == "secret/"+need.Name }
			alone := slices.IndexFunc(files, func(f manifestFile) bool {
				return len(f.objects) == 1 && isIt(f.objects[0]) && slices.Contains([]string{"", a.Namespace}, f.objects[0].GetNamespace())
			})
			switch {
			case need.Kind != "Secret" || slices.ContainsFunc(a.objects, isIt):
			case alone >= 0:
				a.way, a.objects = append(a.way, scenarios.Source{Manifests: files[alone].name}), append(a.objects, files[alone].objects...)
			case !slices.Contains(a.Secrets[need.Name], cmp.Or(need.Key, "value")):
				a.Secrets[need.Name] = append(a.Secrets[need.Name], cmp.Or(need.Key, "value"))
			}
		}
	}
}

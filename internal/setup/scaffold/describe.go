package scaffold

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/redact"
)

// describe says what was chosen and what was changed, with what most needs a person's eye last.
func (a *application) describe() (lines []string) {
	say := func(what string, names []string) {
		const shown = 12
		if len(names) > shown {
			names = append(slices.Clone(names[:shown]), fmt.Sprintf("and %d more", len(names)-shown))
		}
		if len(names) > 0 {
			lines = append(lines, what+": "+strings.Join(names, ", "))
		}
	}
	say("Deploying from", a.Sources())
	say("Also seen, and not used", a.others)
	for _, failure := range a.failures {
		if !errors.Is(failure, errNoWorkload) {
			lines = append(lines, "Could not be read: "+redact.Shorten(strings.Join(strings.Fields(failure.Error()), " "), 240))
		}
	}
	say("Workloads", each(a.objects.Workloads(), manifest.Workload.String))
	say("Services", each(a.objects.Services(), func(s manifest.Service) string { return s.Name }))
	say("Links that the configuration names", each(a.Links, func(l link) string { return l.Name }))
	say("Namespaces folded into "+a.Namespace, a.Fold)
	say("Left out, as the project file explains", each(a.Exclude, func(e exclusion) string { return e.Name }))
	say("Patched away", each(a.Removals, func(r removal) string {
		return r.Name + "'s " + strings.ReplaceAll(r.Path[strings.LastIndex(r.Path, "/spec/")+6:], "/", ".")
	}))
	say("Storage classes that the cluster's own replaces", a.storageClasses())
	say("Secrets that get random values", slices.Sorted(maps.Keys(a.Secrets)))
	var built, pulled []string
	for _, i := range a.Images {
		if i.Recipe != "" {
			built = append(built, i.Name)
		} else {
			pulled = append(pulled, i.Name)
		}
	}
	say("Built from this repository", built)
	if len(pulled) > 0 {
		lines = append(lines, "", "These images will be PULLED, so no change to this repository reaches them:")
		lines = append(lines, each(pulled, func(name string) string { return "  " + name })...)
		lines = append(lines, "If one is yours, say under images how it is built.")
	}
	if !a.Builds() {
		lines = append(lines, "NOTHING is built from this repository, so no run can qualify until that changes, or deploy.published_only is set.")
	}
	return append(lines, "")
}

func each[T any](items []T, name func(T) string) (names []string) {
	for _, item := range items {
		names = append(names, name(item))
	}
	return names
}

func (a *application) storageClasses() (names []string) {
	claims := manifest.DecodeAll[corev1.PersistentVolumeClaim](a.objects, "PersistentVolumeClaim")
	for _, set := range manifest.DecodeAll[appsv1.StatefulSet](a.objects, "StatefulSet") {
		claims = append(claims, set.Spec.VolumeClaimTemplates...)
	}
	for _, claim := range claims {
		if class := claim.Spec.StorageClassName; class != nil && *class != "" && !slices.Contains(names, *class) {
			names = append(names, *class)
		}
	}
	return names
}

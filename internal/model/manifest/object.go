// Package manifest checks an application's Kubernetes objects, and instruments them for an experiment.
package manifest

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shakedown/shakedown/scenarios"
)

// An Object is one rendered Kubernetes object.
type Object struct {
	*unstructured.Unstructured
	// File is where it was written, relative to the project's root. It is empty for the harness's own.
	File string
	Traits
}

// Traits are what a chart or a Compose file says of an object, and a manifest cannot.
type Traits struct {
	// Wave orders the objects. Most are in wave 0.
	Wave int
	// Awaited holds the next wave back until the object is ready, or has run to its end.
	Awaited bool
	// Replaces marks an object that takes the place of an earlier wave's, of the same name.
	Replaces bool
	// Aliases are further host names of a Service.
	Aliases []string
	// Recipe builds the image of a workload's only container.
	Recipe *scenarios.Image
	// Flaws are what could not be carried over. They count only if the object is deployed.
	Flaws []Flaw
}

// A Flaw is something wrong at a field, such as spec.containers[0].image.
type Flaw struct{ Field, Reason string }

func (f Flaw) Error() string { return f.Reason }

func flawf(field, format string, args ...any) error { return Flaw{field, fmt.Sprintf(format, args...)} }

// String names the object as kind/name.
func (o Object) String() string { return strings.ToLower(o.GetKind()) + "/" + o.GetName() }

// Resource is where the API serves the object. It has no name for a kind that Check refuses.
func (o Object) Resource() schema.GroupVersionResource {
	return o.GroupVersionKind().GroupVersion().WithResource(o.kind().resource)
}

// MakesPods reports whether the object is a pod or has a template for them.
func (o Object) MakesPods() bool { return o.kind().template != nil }

// Template returns a copy of the object's pod template. A pod is its own template.
func (o Object) Template() (corev1.PodTemplateSpec, error) {
	var template corev1.PodTemplateSpec
	holder, err := o.templateHolder()
	if err != nil {
		return template, err
	}
	parts := map[string]any{"metadata": holder["metadata"], "spec": holder["spec"]}
	// A field that decoding dropped would never reach the API server's own validation.
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(parts, &template, true); err != nil {
		return template, fmt.Errorf("its pod template is not valid: %w", err)
	}
	return template, nil
}

// TemplateField names a field of the object's pod template, such as spec.volumes.
func (o Object) TemplateField(field string) string {
	return strings.Join(append(slices.Clone(o.kind().template), field), ".")
}

func (o Object) setTemplate(template corev1.PodTemplateSpec) error {
	holder, err := o.templateHolder()
	if err != nil {
		return err
	}
	parts, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
	holder["metadata"], holder["spec"] = parts["metadata"], parts["spec"]
	return err
}

func (o Object) templateHolder() (map[string]any, error) {
	path := o.kind().template
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	holder, ok := value.(map[string]any)
	if !ok || path == nil {
		return nil, fmt.Errorf("it has no pod template at %s", strings.Join(path, "."))
	}
	return holder, nil
}

func (o Object) kind() kind { return kinds[o.GroupVersionKind().GroupKind()] }

func (o Object) is(kind string) bool { return o.GetKind() == kind && o.kind().resource != "" }

func decode[T any](o Object) (T, error) {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, &typed, true); err != nil {
		return typed, fmt.Errorf("it is not a valid %s: %w", o.GetKind(), err)
	}
	return typed, nil
}

// edit replaces the object's content with a changed, typed copy.
func edit[T any](o Object, change func(*T)) error {
	typed, err := decode[T](o)
	if err != nil {
		return err
	}
	change(&typed)
	o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
	return err
}

// containers lists a pod's init containers and containers, for changing in place.
func containers(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// DecodeAll decodes the objects of one kind, and skips those that are not valid.
func DecodeAll[T any](objects []Object, kind string) []T {
	var all []T
	for _, o := range objects {
		if !o.is(kind) {
			continue
		}
		if typed, err := decode[T](o); err == nil {
			all = append(all, typed)
		}
	}
	return all
}

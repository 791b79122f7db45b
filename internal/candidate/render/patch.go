package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// Patch applies the text in patch.Patch, and does not modify the given objects. Unlike kustomize, it rejects a patch
// that selects nothing, because a control that relied on it would be no weaker than the candidate. It merges with
// Kubernetes' own code, which needs no schema and no lock.
func Patch(objects []manifest.Object, patch scenarios.Patch) ([]manifest.Object, error) {
	if problems := strictyaml.CheckAliases("", []byte(patch.Patch)); problems != nil {
		return nil, errors.New("the patch's " + problems[0].Message)
	}
	applied := false
	for _, doc := range split([]byte(patch.Patch)) {
		value, err := doc.value()
		if err != nil {
			return nil, fmt.Errorf("the patch is not valid YAML or JSON (%w); mend it", err)
		}
		if value == nil {
			continue
		}
		if objects, err = patchWith(objects, value, patch.Target); err != nil {
			return nil, err
		}
		applied = true
	}
	if !applied {
		return nil, errors.New("the patch is empty; write it, or remove it")
	}
	return objects, nil
}

func patchWith(objects []manifest.Object, value any, target *scenarios.PatchTarget) ([]manifest.Object, error) {
	merge, isMerge := value.(map[string]any)
	if target == nil {
		named := unstructured.Unstructured{Object: merge}
		if named.GetKind() == "" || named.GetName() == "" {
			return nil, errors.New("the patch does not say what it changes; give it a target, or a kind and a metadata.name")
		}
		target = &scenarios.PatchTarget{Kind: regexp.QuoteMeta(named.GetKind()), Name: regexp.QuoteMeta(named.GetName())}
	}
	selects, err := selector(*target)
	if err != nil {
		return nil, fmt.Errorf("the patch's target is not valid (%w); mend it", err)
	}
	if !slices.ContainsFunc(objects, selects) {
		return nil, errors.New("the patch matches no object; check its kind and name against the manifests")
	}
	var patched []manifest.Object
	for _, o := range objects {
		original := o
		switch {
		case !selects(o):
		case merge["$patch"] == "delete":
			continue
		case isMerge:
			o.Unstructured, err = mergePatch(o, merge)
		default:
			o.Unstructured, err = jsonPatch(o, value)
		}
		if _, copies := errors.AsType[*jsonpatch.AccumulatedCopySizeError](err); copies {
			return nil, errCopies
		} else if err != nil {
			return nil, fmt.Errorf("the patch does not fit %s (%w); check it against the object", original, err)
		}
		patched = append(patched, o)
	}
	return patched, nil
}

// selector matches as kustomize does: each word is a whole regular expression.
func selector(target scenarios.PatchTarget) (func(manifest.Object) bool, error) {
	byLabel, labelErr := labels.Parse(target.LabelSelector)
	byAnnotation, annotationErr := labels.Parse(target.AnnotationSelector)
	failures := []error{labelErr, annotationErr}
	var patterns []*regexp.Regexp
	for _, word := range []string{target.Group, target.Version, target.Kind, target.Name} {
		pattern, err := regexp.Compile("^(?:" + cmp.Or(word, ".*") + ")$")
		patterns, failures = append(patterns, pattern), append(failures, err)
	}
	return func(o manifest.Object) bool {
		kind := o.GroupVersionKind()
		return slices.EqualFunc(patterns, []string{kind.Group, kind.Version, kind.Kind, o.GetName()}, (*regexp.Regexp).MatchString) &&
			byLabel.Matches(labels.Set(o.GetLabels())) && byAnnotation.Matches(labels.Set(o.GetAnnotations()))
	}, errors.Join(failures...)
}

func mergePatch(o manifest.Object, merge map[string]any) (*unstructured.Unstructured, error) {
	// The patch's kind and name only select the object, and must not overwrite its own.
	patch := (&unstructured.Unstructured{Object: merge}).DeepCopy()
	patch.SetGroupVersionKind(o.GroupVersionKind())
	patch.SetName(o.GetName())
	patch.SetNamespace("")
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return rewrite(o, patch.Object, jsonpatch.MergePatch)
	}
	return rewrite(o, patch.Object, func(original, patch []byte) ([]byte, error) {
		return strategicpatch.StrategicMergePatch(original, patch, typed)
	})
}

func jsonPatch(o manifest.Object, operations any) (*unstructured.Unstructured, error) {
	return rewrite(o, operations, func(original, patch []byte) ([]byte, error) {
		decoded, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return decoded.Apply(original)
	})
}

func rewrite(o manifest.Object, patch any, apply func(original, patch []byte) ([]byte, error)) (result *unstructured.Unstructured, err error) {
	defer recoverMergePanic(&err)
	original, originalErr := json.Marshal(o.Object)
	change, changeErr := json.Marshal(patch)
	if err := errors.Join(originalErr, changeErr); err != nil {
		return nil, err
	}
	text, err := apply(original, change)
	if err != nil {
		return nil, err
	}
	if len(text) > max(maxObject, len(original)) {
		return nil, fmt.Errorf("it grows past the %d MiB that Kubernetes takes", maxObject>>20)
	}
	result = &unstructured.Unstructured{}
	return result, result.UnmarshalJSON(text)
}

// SetEnv sets variables in every container of a workload, and leaves the given objects as they are.
func SetEnv(objects []manifest.Object, workload scenarios.Workload, variables map[string]string) ([]manifest.Object, error) {
	name, err := Find(objects, workload.String())
	if err != nil {
		return nil, err
	}
	objects = slices.Clone(objects)
	o := &objects[slices.IndexFunc(objects, func(o manifest.Object) bool { return o.String() == name })]
	o.Unstructured = o.DeepCopy()
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "template", "spec", "containers")
	containers, _ := found.([]any)
	for _, container := range containers {
		if container, isMap := container.(map[string]any); isMap {
			env, _ := container["env"].([]any)
			container["env"] = withVariables(env, variables)
		}
	}
	return objects, nil
}

// withVariables sets variables. An existing one keeps its position, since later ones may refer to it.
func withVariables(env []any, variables map[string]string) []any {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		replaced := false
		for i, old := range env {
			if old, _ := old.(map[string]any); old["name"] == name {
				env[i], replaced = map[string]any{"name": name, "value": variables[name]}, true
			}
		}
		if !replaced {
			env = append(env, map[string]any{"name": name, "value": variables[name]})
		}
	}
	return env
}

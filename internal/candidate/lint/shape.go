package lint

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// Shape decodes an object as the API server would.
func Shape(o manifest.Object) (flaws []manifest.Flaw) {
	kind := o.GroupVersionKind()
	typed, err := scheme.Scheme.New(kind)
	if err != nil || strings.Contains(kind.Version, "alpha") || strings.Contains(kind.Version, "beta") {
		if kind.Version = "v1"; kind.Kind == "HorizontalPodAutoscaler" {
			kind.Version = "v2"
		}
		return []manifest.Flaw{flaw("apiVersion", "Kubernetes does not serve it as %s; write %s", o.GetAPIVersion(), kind.GroupVersion())}
	}
	text, _ := o.MarshalJSON() // it was decoded from JSON
	unknown, err := kjson.UnmarshalStrict(text, typed, kjson.DisallowUnknownFields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return []manifest.Flaw{flaw(mismatch.Field, "found a value of type %s; write %s", mismatch.Value, describe(mismatch.Type))}
	} else if err != nil {
		return []manifest.Flaw{flaw("", "%v; mend it, so that Kubernetes would accept it", err)}
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](err); ok {
			path := strings.Split(position.ReplaceAllString(field.FieldPath(), ""), ".")
			last := len(path) - 1
			flaws = append(flaws, flaw(field.FieldPath(), "unknown field; %s", strictyaml.Suggest(path[last], keysAt(reflect.TypeOf(typed), path[:last]))))
		}
	}
	return flaws
}

var position = regexp.MustCompile(`\[\d+\]`)

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text, in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a map"
	}
	return "a whole number, without quotes"
}

// keysAt lists the keys of the struct at a path below a type.
func keysAt(t reflect.Type, path []string) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, key := range strictyaml.KeysOf(t) {
		if len(path) > 0 && key.Name == path[0] {
			return keysAt(key.Type, path[1:])
		}
		names = append(names, key.Name)
	}
	return names
}

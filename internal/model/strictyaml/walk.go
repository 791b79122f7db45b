package strictyaml

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Key is a struct's field as files write it.
type Key struct {
	reflect.StructField
	Name string
	// Required is true when the json tag has neither omitempty nor omitzero.
	Required bool
}

// KeysOf lists a struct's keys, with those of embedded structs.
func KeysOf(t reflect.Type) []Key {
	var keys []Key
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			keys = append(keys, Key{StructField: f, Name: name, Required: options == ""})
		}
	}
	return keys
}

// A Place is a value inside a decoded document. The elements of a list or a map have their owner's tag.
type Place struct {
	Path  Path
	Value reflect.Value
	Tag   reflect.StructTag
}

// Walk visits every value but a struct's zero fields, parents first and maps in order of key, and goes
// below those for which visit returns true. Given a pointer, it lets visit change the values.
func Walk(root any, visit func(Place) bool) { walk(Place{Value: reflect.ValueOf(root)}, visit) }

// Each visits every value of one type below the pointer, and lets visit change it.
func Each[T any](root any, visit func(at Path, value *T)) {
	Walk(root, func(p Place) bool {
		if value, ok := p.Value.Addr().Interface().(*T); ok {
			visit(p.Path, value)
		}
		return true
	})
}

func walk(p Place, visit func(Place) bool) {
	v := reflect.Indirect(p.Value)
	p.Value = v
	if !v.IsValid() || !visit(p) {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, key := range KeysOf(v.Type()) {
			if value := v.FieldByIndex(key.Index); !value.IsZero() {
				walk(Place{p.Path.To(key.Name), value, key.Tag}, visit)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(Place{p.Path.Item(i), v.Index(i), p.Tag}, visit)
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			at := p.Path.To(fmt.Sprint(key))
			if !v.CanSet() {
				walk(Place{at, v.MapIndex(key), p.Tag}, visit)
				continue
			}
			element := reflect.New(v.Type().Elem()).Elem()
			element.Set(v.MapIndex(key))
			walk(Place{at, element, p.Tag}, visit)
			v.SetMapIndex(key, element)
		}
	}
}

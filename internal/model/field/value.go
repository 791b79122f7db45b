// Package field holds observed values, and the names of the fields that the harness measures itself.
package field

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// A Value is any JSON value. Whole numbers are stored as integers, so 3 equals 3.0 and CEL's integer arithmetic works.
type Value struct{ native any }

// Of converts anything that has a JSON form.
func Of(x any) (Value, error) {
	text, err := json.Marshal(x)
	if err != nil {
		return Value{}, fmt.Errorf("not a JSON value: %w", err)
	}
	return Parse(text)
}

// Parse reads one JSON document.
func Parse(text []byte) (Value, error) {
	// Most fields are counts, and a decoder takes 2 KiB for each.
	if len(text) > 0 && '0' <= text[0] && text[0] <= '9' && json.Valid(text) {
		return Value{parseNumber(string(bytes.TrimSpace(text)))}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var native any
	if err := decoder.Decode(&native); err != nil {
		return Value{}, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Value{}, errors.New("text after the JSON value")
	}
	return Value{rebuild(native, func(s string) string { return s })}, nil
}

// Bool makes a boolean.
func Bool(b bool) Value { return Value{b} }

// String makes a string.
func String(s string) Value { return Value{s} }

// ListOf makes a list.
func ListOf(items []Value) Value {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item.native
	}
	return Value{list}
}

// MapOf makes a map.
func MapOf(entries map[string]Value) Value {
	object := make(map[string]any, len(entries))
	for key, entry := range entries {
		object[key] = entry.native
	}
	return Value{object}
}

// Native is nil, a bool, int64, float64 or string, a uint64 that is too large for an int64, or a []any or
// map[string]any of those.
func (v Value) Native() any { return v.native }

// Items returns the elements if the value is a list.
func (v Value) Items() ([]Value, bool) {
	items, ok := v.native.([]any)
	values := make([]Value, len(items))
	for i, item := range items {
		values[i] = Value{item}
	}
	return values, ok
}

// Entries returns a copy of the entries if the value is a map.
func (v Value) Entries() (map[string]Value, bool) {
	object, ok := v.native.(map[string]any)
	entries := make(map[string]Value, len(object))
	for key, entry := range object {
		entries[key] = Value{entry}
	}
	return entries, ok
}

// Equal compares deeply. The order of a list matters.
func (v Value) Equal(other Value) bool { return equal(v.native, other.native) }

func equal(a, b any) bool {
	switch x := a.(type) {
	case []any:
		y, isList := b.([]any)
		return isList && slices.EqualFunc(x, y, equal)
	case map[string]any:
		y, isMap := b.(map[string]any)
		return isMap && maps.EqualFunc(x, y, equal)
	}
	return a == b
}

// MapStrings returns a copy with every string replaced, map keys included.
func (v Value) MapStrings(replace func(string) string) Value {
	return Value{rebuild(v.native, replace)}
}

// Text returns a string without quotes, and any other value as JSON.
func (v Value) Text() string {
	if s, ok := v.native.(string); ok {
		return s
	}
	return v.String()
}

// String is the value as JSON.
func (v Value) String() string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v.native); err != nil {
		return fmt.Sprint(v.native)
	}
	return string(bytes.TrimSpace(text.Bytes()))
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return json.Marshal(v.native) }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	*v, err = Parse(text)
	return err
}

func rebuild(native any, replace func(string) string) any {
	switch x := native.(type) {
	case string:
		return replace(x)
	case json.Number:
		return parseNumber(x.String())
	case []any:
		list := make([]any, len(x))
		for i, item := range x {
			list[i] = rebuild(item, replace)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(x))
		for key, item := range x {
			object[replace(key)] = rebuild(item, replace)
		}
		return object
	}
	return native
}

// A Set holds fields by their dotted names. A name that is absent is unknown, never zero.
type Set map[string]Value

// Equal reports whether both sets know the same fields, with the same values.
func (s Set) Equal(other Set) bool { return maps.EqualFunc(s, other, Value.Equal) }

// With returns a copy that also holds other's fields, under the prefix if there is one.
func (s Set) With(prefix string, other Set) Set {
	merged := make(Set, len(s)+len(other))
	maps.Copy(merged, s)
	for name, value := range other {
		merged[Join(prefix, name)] = value
	}
	return merged
}

// Join puts a name under a prefix, which may be empty.
func Join(prefix, name string) string {
	if prefix == "" {
		return name
	}
	return prefix + "." + name
}

// Touches reports whether one of the paths is the named field, a part of its value, or a group that holds it.
func Touches(name string, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return strings.HasPrefix(path+".", name+".") || strings.HasPrefix(name, path+".")
	})
}

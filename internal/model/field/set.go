package field

import (
	"maps"
	"slices"
	"strings"
)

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

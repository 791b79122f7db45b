package expr

import (
	"fmt"
	"iter"
	"math"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A group holds the fields that share a dotted prefix. It is a distinct type so that nest never writes into a field's value.
type group map[string]any

// nest turns dotted names into the nested maps that CEL selects from.
func nest(vars field.Set) map[string]any {
	root := make(group, len(vars))
	for name, value := range vars {
		at := root
		for head, rest, more := strings.Cut(name, "."); more; head, rest, more = strings.Cut(rest, ".") {
			inner, isGroup := at[head].(group)
			if !isGroup {
				inner = group{}
				at[head] = inner
			}
			at, name = inner, rest
		}
		at[name] = value.Native()
	}
	return root
}

// valueOf converts a result. Strings keep their bytes, which a trip through JSON would not.
func valueOf(v ref.Val) (_ field.Value, err error) {
	if n, isNumber := number(v); isNumber {
		if f, _ := n.Number(); math.IsNaN(f) || math.IsInf(f, 0) {
			return field.Value{}, errNotFinite
		}
		return n, nil
	}
	switch x := v.(type) {
	case types.Null:
		return field.Value{}, nil
	case types.String:
		return field.String(string(x)), nil
	case traits.Mapper:
		entries := map[string]field.Value{}
		for key := range items(x) {
			if entries[fmt.Sprint(key.Value())], err = valueOf(x.Get(key)); err != nil {
				return field.Value{}, err
			}
		}
		return field.MapOf(entries), nil
	case traits.Lister:
		var list []field.Value
		for item := range items(x) {
			value, err := valueOf(item)
			if err != nil {
				return field.Value{}, err
			}
			list = append(list, value)
		}
		return field.ListOf(list), nil
	}
	return field.Of(v.Value())
}

func number(v ref.Val) (field.Value, bool) {
	switch n := v.(type) {
	case types.Int:
		return field.Int(int(n)), true
	case types.Uint:
		return field.Uint(uint64(n)), true
	case types.Double:
		return field.Float(float64(n)), true
	}
	return field.Value{}, false
}

// items yields a list's elements or a map's keys, and nothing for any other value.
func items(v ref.Val) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		collection, ok := v.(traits.Iterable)
		if !ok {
			return
		}
		for it := collection.Iterator(); it.HasNext() == types.True; {
			if !yield(it.Next()) {
				return
			}
		}
	}
}

package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A set is a list or a map with an index of its items, so that one search costs one step.
type set struct {
	ref.Val
	members                map[member]bool
	hasNumbers, hasStrings bool
}

// A member is a comparable key for a value. Lists and maps are keyed by their JSON.
type member struct {
	scalar         field.Value
	typeName, json string
}

func memberOf(v ref.Val) member {
	if s, isString := v.(types.String); isString {
		return member{scalar: field.String(string(s))}
	} else if n, isNumber := number(v); isNumber {
		return member{scalar: n}
	}
	value, err := valueOf(v)
	if err != nil {
		return member{json: types.Format(v)}
	}
	return member{typeName: v.Type().TypeName(), json: value.String()}
}

func newSet(collection ref.Val) ref.Val {
	if _, ok := collection.(traits.Container); !ok {
		return types.NoSuchOverloadErr()
	}
	s := &set{Val: collection, members: make(map[member]bool, length(collection))}
	for item := range items(collection) {
		s.add(item)
	}
	return s
}

// add adds an item, and reports whether it was new.
func (s *set) add(item ref.Val) bool {
	before := len(s.members)
	s.members[memberOf(item)] = true
	s.hasNumbers = s.hasNumbers || isNumber(item)
	s.hasStrings = s.hasStrings || item.Type() == types.StringType
	return len(s.members) > before
}

func has(indexed, item ref.Val) ref.Val {
	s := indexed.(*set)
	switch headers, isHeaders := s.Val.(anyCase); {
	case s.members[memberOf(item)]:
		return types.True
	case s.hasStrings && isNumber(item), s.hasNumbers && item.Type() == types.StringType:
		return types.WrapErr(errMixed)
	case isHeaders:
		return headers.Contains(item)
	}
	return types.False
}

func hasAll(indexed, list ref.Val) ref.Val {
	return every(list, func(item ref.Val) ref.Val { return has(indexed, item) })
}

func hasAny(indexed, list ref.Val) ref.Val {
	return not(every(list, func(item ref.Val) ref.Val { return not(has(indexed, item)) }))
}

// not negates a boolean, and passes an error through.
func not(v ref.Val) ref.Val {
	if b, isBool := v.(types.Bool); isBool {
		return !b
	}
	return v
}

func sameItems(a, b ref.Val) ref.Val {
	if within := hasAll(newSet(a), b); within != types.True {
		return within
	}
	return hasAll(newSet(b), a)
}

func distinct(list ref.Val) ref.Val {
	seen := set{members: make(map[member]bool, length(list))}
	var firsts []ref.Val
	for item := range items(list) {
		if seen.add(item) {
			firsts = append(firsts, item)
		}
	}
	if seen.hasNumbers && seen.hasStrings {
		return types.WrapErr(errMixed)
	}
	return types.NewRefValList(types.DefaultTypeAdapter, firsts)
}

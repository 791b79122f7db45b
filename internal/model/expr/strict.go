package expr

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/redact"
)

// Only the rewrite calls these functions: no expression can spell a name with @.
const (
	fnEquals      = "@equals"
	fnCompare     = "@compare"
	fnSum         = "@sum"
	fnSet         = "@set"
	fnHas         = "@has"
	fnHasAll      = "@hasAll"
	fnHasAny      = "@hasAny"
	fnSameItems   = "@sameItems"
	fnDistinct    = "@distinct"
	fnAnyCase     = "@anyCase"
	fnUnhashed    = "@unhashed"
	fnAllUnhashed = "@allUnhashed"
)

// strictLibrary declares those functions, and says what each call costs.
type strictLibrary struct{}

func (strictLibrary) CompileOptions() []cel.EnvOption {
	dyn, same, list := cel.DynType, cel.TypeParamType("T"), cel.ListType(cel.DynType)
	unary := func(name string, from, to *cel.Type, f func(ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, []*cel.Type{from}, to, cel.UnaryBinding(f)))
	}
	binary := func(name string, a, b, to *cel.Type, f func(a, b ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, []*cel.Type{a, b}, to, cel.BinaryBinding(f)))
	}
	return []cel.EnvOption{
		binary(fnEquals, dyn, dyn, cel.BoolType, equals),
		binary(fnCompare, dyn, dyn, cel.IntType, compare),
		unary(fnSum, list, dyn, exactSum),
		unary(fnSet, dyn, dyn, newSet),
		binary(fnHas, dyn, dyn, cel.BoolType, has),
		binary(fnHasAll, dyn, list, cel.BoolType, hasAll),
		binary(fnHasAny, dyn, list, cel.BoolType, hasAny),
		binary(fnSameItems, list, list, cel.BoolType, sameItems),
		unary(fnDistinct, list, list, distinct),
		unary(fnAnyCase, dyn, dyn, inAnyCase),
		unary(fnUnhashed, same, same, unhashed),
		unary(fnAllUnhashed, same, same, allUnhashed),
	}
}

func (strictLibrary) ProgramOptions() []cel.ProgramOption { return nil }

// CallCost charges for each element that a call visits. Every other call keeps CEL's own cost.
func (strictLibrary) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	switch function {
	case fnEquals, fnCompare:
		return new(1 + min(length(args[0]), length(args[1]))/10)
	case fnSum, fnSet, fnDistinct, fnAllUnhashed:
		return new(1 + length(args[0]))
	case fnHasAll, fnHasAny, fnSameItems:
		return new(1 + length(args[0]) + length(args[1]))
	}
	return nil
}

func length(v ref.Val) uint64 {
	switch x := v.(type) {
	case types.String:
		return uint64(len(x))
	case traits.Sizer:
		n, _ := x.Size().(types.Int)
		return uint64(n)
	}
	return 0
}

func isMixed(a, b ref.Val) bool {
	return isNumber(a) && b.Type() == types.StringType || isNumber(b) && a.Type() == types.StringType
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.UintType || v.Type() == types.DoubleType
}

func equals(a, b ref.Val) ref.Val {
	switch {
	case isMixed(a, b):
		return types.WrapErr(errMixed)
	case isNumber(a) && isNumber(b):
		return types.Bool(compare(a, b) == types.IntZero)
	case a.Type() != b.Type() || a.Type() != types.ListType && a.Type() != types.MapType:
		return types.Equal(a, b)
	case length(a) != length(b):
		return types.False
	}
	if list, isList := b.(traits.Lister); isList {
		others := list.Iterator()
		return every(a, func(item ref.Val) ref.Val { return equals(item, others.Next()) })
	}
	return every(a, func(key ref.Val) ref.Val {
		other, found := b.(traits.Mapper).Find(key)
		if !found {
			return types.False
		}
		return equals(a.(traits.Mapper).Get(key), other)
	})
}

// every works like CEL's all(): any false makes it false, and otherwise any error makes it that error.
func every(collection ref.Val, test func(ref.Val) ref.Val) ref.Val {
	var result ref.Val = types.True
	for item := range items(collection) {
		if got := test(item); got == types.False {
			return got
		} else if got != types.True {
			result = got
		}
	}
	return result
}

func compare(a, b ref.Val) ref.Val {
	if isMixed(a, b) {
		return types.WrapErr(errMixed)
	}
	x, isNumber := number(a)
	if y, isNumberToo := number(b); isNumber && isNumberToo {
		if order, ok := x.Compare(y); ok {
			return types.Int(order)
		}
		return types.WrapErr(errNotFinite)
	}
	if ordered, ok := a.(traits.Comparer); ok {
		return ordered.Compare(b)
	}
	return types.NoSuchOverloadErr()
}

func exactSum(list ref.Val) ref.Val {
	total := field.Int(0)
	for item := range items(list) {
		n, isNumber := number(item)
		if !isNumber {
			return types.WrapErr(Misuse("sum takes a list of numbers"))
		}
		total, _ = total.Plus(n)
	}
	return types.DefaultTypeAdapter.NativeToValue(total.Native())
}

func unhashed(v ref.Val) ref.Val {
	if s, isString := v.(types.String); isString && redact.IsHash(string(s)) {
		return types.WrapErr(errHashed)
	}
	return v
}

func allUnhashed(v ref.Val) ref.Val {
	for item := range items(v) {
		if checked := allUnhashed(item); types.IsError(checked) {
			return checked
		}
	}
	return unhashed(v)
}

// anyCase is a map of headers with case-insensitive lookup. The harness stores their names in lower case.
type anyCase struct{ traits.Mapper }

func inAnyCase(v ref.Val) ref.Val {
	if headers, isMap := v.(traits.Mapper); isMap {
		return anyCase{headers}
	}
	return v
}

func (h anyCase) spelling(key ref.Val) ref.Val {
	if name, isString := key.(types.String); isString && h.Mapper.Contains(key) != types.True {
		return types.String(strings.ToLower(string(name)))
	}
	return key
}

func (h anyCase) Contains(key ref.Val) ref.Val     { return h.Mapper.Contains(h.spelling(key)) }
func (h anyCase) Get(key ref.Val) ref.Val          { return h.Mapper.Get(h.spelling(key)) }
func (h anyCase) Find(key ref.Val) (ref.Val, bool) { return h.Mapper.Find(h.spelling(key)) }

package expr

import (
	"math"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/shakedown/shakedown/internal/model/field"
)

// roundedSum is sum as version 1 had it. The rewrite puts exactSum in its place.
func roundedSum(list ref.Val) ref.Val {
	var total float64
	for item := range items(list) {
		n, isNumber := number(item)
		if !isNumber {
			return types.NewErr("sum takes a list of numbers")
		}
		f, _ := n.Number()
		total += f
	}
	if math.Abs(total) >= 1<<53 {
		return types.Double(total)
	}
	return types.DefaultTypeAdapter.NativeToValue(field.Float(total).Native())
}

// roundUnsigned gives values as version 1 read them, when an integer beyond int64 was a float.
func roundUnsigned(native any) any {
	switch x := native.(type) {
	case uint64:
		return float64(x)
	case []any:
		list := make([]any, len(x))
		for i, item := range x {
			list[i] = roundUnsigned(item)
		}
		return list
	case group:
		return roundUnsigned(map[string]any(x))
	case map[string]any:
		object := make(map[string]any, len(x))
		for key, item := range x {
			object[key] = roundUnsigned(item)
		}
		return object
	}
	return native
}

package field

// A Kind is a JSON type, worded for use in a message.
type Kind string

// The kinds of value.
const (
	KindNull   Kind = "null"
	KindBool   Kind = "a boolean"
	KindNumber Kind = "a number"
	KindString Kind = "a string"
	KindList   Kind = "a list"
	KindMap    Kind = "a map"
)

// Kind tells the value's type.
func (v Value) Kind() Kind {
	switch v.native.(type) {
	case nil:
		return KindNull
	case bool:
		return KindBool
	case string:
		return KindString
	case []any:
		return KindList
	case map[string]any:
		return KindMap
	}
	return KindNumber
}

// Mixed is the message for comparing a number with a string, such as 3 with "3".
const Mixed = "a number is compared with a string; convert one of them with int() or string() in the probe's fields"

// mixed reports whether two values could be told apart only by comparing a number with a string.
func mixed(a, b any) bool {
	found, differ := contrast(a, b)
	return found && !differ
}

// contrast compares two values deeply. It reports whether a number faces a string, and whether anything else differs.
func contrast(a, b any) (mixed, differ bool) {
	note := func(a, b any) {
		m, d := contrast(a, b)
		mixed, differ = mixed || m, differ || d
	}
	switch x := a.(type) {
	case []any:
		y, isList := b.([]any)
		if !isList || len(x) != len(y) {
			return false, true
		}
		for i := range x {
			note(x[i], y[i])
		}
	case map[string]any:
		y, isMap := b.(map[string]any)
		if !isMap || len(x) != len(y) {
			return false, true
		}
		for key := range x {
			if _, shared := y[key]; !shared {
				return false, true
			}
			note(x[key], y[key])
		}
	default:
		j, k := Value{a}.Kind(), Value{b}.Kind()
		mixed = j == KindNumber && k == KindString || j == KindString && k == KindNumber
		differ = !mixed && a != b
	}
	return mixed, differ
}

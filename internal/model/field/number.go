package field

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A float64 holds every integer below this, and only some above it.
const exactInFloat = 1 << 53

// Int makes a number.
func Int(n int) Value { return Value{int64(n)} }

// Uint makes a number.
func Uint(n uint64) Value { return integer(new(big.Int).SetUint64(n)) }

// Float makes a number. NaN and the infinities may be offered to CEL, but have no JSON form.
func Float(f float64) Value {
	switch {
	case f != math.Trunc(f) || math.IsInf(f, 0):
		return Value{f}
	case math.Abs(f) < exactInFloat:
		return Value{int64(f)}
	}
	// Evidence stores these digits, and a verifier must read back the same value.
	digits, _ := new(big.Int).SetString(strconv.FormatFloat(f, 'f', -1, 64), 10)
	return integer(digits)
}

// integer is exact for all of int64 and uint64, and rounds beyond them.
func integer(n *big.Int) Value {
	switch {
	case n.IsInt64():
		return Value{n.Int64()}
	case n.IsUint64():
		return Value{n.Uint64()}
	}
	f, _ := n.Float64()
	return Value{f}
}

// parseNumber returns a string for a number that does not fit. Rounding it could make two long IDs equal.
func parseNumber(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	} else if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !strings.ContainsAny(text, ".eE") && strconv.FormatFloat(f, 'f', -1, 64) != text {
		return text
	}
	if whole, fraction, found := strings.Cut(text, "."); found && strings.Trim(fraction, "0") == "" && math.Abs(f) <= 1<<64 {
		n, _ := new(big.Int).SetString(whole, 10)
		return integer(n).native
	}
	return Float(f).native
}

// Number returns the value if it is a number, rounded to a float64. Compare, Plus and Minus are exact.
func (v Value) Number() (float64, bool) {
	switch n := v.native.(type) {
	case int64:
		return float64(n), true
	case uint64:
		return float64(n), true
	case float64:
		return n, true
	}
	return 0, false
}

func (v Value) bigInt() (*big.Int, bool) {
	switch n := v.native.(type) {
	case int64:
		return big.NewInt(n), true
	case uint64:
		return new(big.Int).SetUint64(n), true
	}
	return nil, false
}

// Compare orders two numbers, as cmp.Compare does. It reports false for anything else, NaN included.
func (v Value) Compare(w Value) (int, bool) {
	x, isNumber := v.Number()
	y, isNumberToo := w.Number()
	if !isNumber || !isNumberToo || math.IsNaN(x) || math.IsNaN(y) {
		return 0, false
	}
	if x != y || math.Abs(x) < exactInFloat {
		return cmp.Compare(x, y), true
	}
	return v.bigFloat().Cmp(w.bigFloat()), true
}

func (v Value) bigFloat() *big.Float {
	if n, isInteger := v.bigInt(); isInteger {
		return new(big.Float).SetInt(n)
	}
	f, _ := v.Number()
	return big.NewFloat(f)
}

// Plus adds two numbers, and reports false for anything else.
func (v Value) Plus(w Value) (Value, bool) { return v.add(w, 1) }

// Minus subtracts one number from another, and reports false for anything else.
func (v Value) Minus(w Value) (Value, bool) { return v.add(w, -1) }

func (v Value) add(w Value, sign int64) (Value, bool) {
	a, isInteger := v.bigInt()
	if b, isIntegerToo := w.bigInt(); isInteger && isIntegerToo {
		return integer(a.Add(a, b.Mul(b, big.NewInt(sign)))), true
	}
	x, isNumber := v.Number()
	y, isNumberToo := w.Number()
	if !isNumber || !isNumberToo {
		return Value{}, false
	}
	return Float(x + float64(sign)*y), true
}

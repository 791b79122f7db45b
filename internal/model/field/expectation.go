package field

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// An Expectation is what one field must be at the end: a value, a range, or a list drawn from a set.
// It is written as the value itself, as {min:, max:}, or as {subset_of: [...]}.
type Expectation struct {
	Equals   *Value  `json:"-"`
	Min      *Value  `json:"min,omitempty"`
	Max      *Value  `json:"max,omitempty"`
	SubsetOf []Value `json:"subset_of,omitzero"`

	version1 bool
}

// Version1 returns the expectation as it judged evidence of version 1: it rounds numbers to float64
// before it orders them, and finds no mismatch.
func (e Expectation) Version1() Expectation {
	e.version1 = true
	return e
}

// Holds reports whether the value meets the expectation. An empty expectation is met by nothing.
func (e Expectation) Holds(got Value) bool {
	switch {
	case e.Equals != nil:
		return e.Equals.Equal(got)
	case e.SubsetOf != nil:
		items, isList := got.Items()
		return isList && !slices.ContainsFunc(items, func(item Value) bool {
			return !slices.ContainsFunc(e.SubsetOf, item.Equal)
		})
	case e.Min == nil && e.Max == nil:
		return false
	}
	n, isNumber := got.Number()
	return isNumber && !math.IsNaN(n) && (e.Min == nil || !e.above(*e.Min, got)) && !e.Exceeded(got)
}

// Exceeded reports whether a number is above anything that the expectation allows.
func (e Expectation) Exceeded(got Value) bool {
	most := cmp.Or(e.Equals, e.Max)
	return most != nil && e.above(got, *most)
}

func (e Expectation) above(a, b Value) bool {
	order, _ := a.Compare(b)
	if e.version1 {
		x, _ := a.Number()
		y, _ := b.Number()
		return order > 0 && x > y
	}
	return order > 0
}

// Mismatch returns an error if the types cannot be compared. The error names no value, so it may go into evidence.
func (e Expectation) Mismatch(got Value) error {
	_, isNumber := got.Number()
	items, isList := got.Items()
	switch {
	case e.version1:
	case e.Equals != nil:
		if mixed(e.Equals.native, got.native) {
			return errMixed
		}
	case e.SubsetOf != nil && !isList:
		return fmt.Errorf("subset_of needs a list, and the field is %s", got.Kind())
	case e.SubsetOf != nil:
		for _, item := range items {
			clashes := func(allowed Value) bool { return mixed(allowed.native, item.native) }
			if !slices.ContainsFunc(e.SubsetOf, item.Equal) && slices.ContainsFunc(e.SubsetOf, clashes) {
				return errMixed
			}
		}
	case !isNumber:
		return fmt.Errorf("min and max need a number, and the field is %s", got.Kind())
	}
	return nil
}

var errMixed = errors.New(Mixed)

func (e Expectation) String() string {
	switch {
	case e.Equals != nil:
		return e.Equals.String()
	case e.SubsetOf != nil:
		return "a subset of " + ListOf(e.SubsetOf).String()
	case e.Min != nil && e.Max != nil:
		return fmt.Sprintf("%v to %v", *e.Min, *e.Max)
	case e.Min != nil:
		return fmt.Sprintf("at least %v", *e.Min)
	case e.Max != nil:
		return fmt.Sprintf("at most %v", *e.Max)
	}
	return "nothing"
}

type bounds Expectation

// MarshalJSON implements json.Marshaler.
func (e Expectation) MarshalJSON() ([]byte, error) {
	if e.Equals != nil {
		return json.Marshal(e.Equals)
	}
	return json.Marshal(bounds(e))
}

// UnmarshalJSON implements json.Unmarshaler. A map is always read as bounds, so a misspelt key is an error.
func (e *Expectation) UnmarshalJSON(text []byte) error {
	*e = Expectation{}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		e.Equals = &Value{}
		return e.Equals.UnmarshalJSON(text)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode((*bounds)(e))
	if isRange := e.Min != nil || e.Max != nil; err != nil || isRange == (e.SubsetOf != nil) {
		return errors.New("an expectation is a value, {min:, max:} or {subset_of: [...]}")
	}
	for _, bound := range []*Value{e.Min, e.Max} {
		if bound != nil && bound.Kind() != KindNumber {
			return fmt.Errorf("min and max are numbers, and this is %s; write a number, without quotes", bound.Kind())
		}
	}
	return nil
}

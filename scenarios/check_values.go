package scenarios

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
)

// expectations refuses those that no run could meet. They would fail a healthy build, and make any control look broken.
func (c checker) expectations(at path, expectations map[string]field.Expectation, fields map[string]bool) {
	for name, e := range expectations {
		place := at.To(name)
		c.observed(place, name, fields)
		s, _ := c.shapes.of(name)
		isRange, want := e.Min != nil || e.Max != nil, kindExpected(e)
		notNumber := func(bound *field.Value) bool { return bound != nil && bound.Kind() != field.KindNumber }
		switch {
		case e.Equals == nil && isRange == (e.SubsetOf != nil):
			c.Report(place, "this is not an expectation; write a value, {min:, max:} or {subset_of: [...]}")
		case notNumber(e.Min) || notNumber(e.Max):
			c.Report(place, "min and max are numbers; write one without quotes or a unit, or compare two fields in a condition")
		case e.Min != nil && e.Exceeded(*e.Min):
			c.Report(place, "min is above max, so nothing could pass; swap them")
		case want == field.KindString && namesAnotherField(name, e.Equals.Text(), s, fields):
			c.Report(place, "this expects the text %v, and not the field of that name; compare two fields in a condition, such as the invariant %s == %s, "+
				"or list %[2]s under plain if the text is meant", e, name, e.Equals.Text())
		case s.kind != "" && s.kind != want:
			c.Report(place, "%s is %s, and could never be %s; %s", name, s.kind, want, howToExpect[s.kind])
		case isMixed(s.usual, want):
			c.Report(place, "this expects %s, and the operation treats %s as %s; %s", want, name, s.usual, howToExpect[s.usual])
		case (s.count || s.counter) && e.Exceeded(field.Int(0)):
			c.Report(place, "%s is never negative, so nothing could pass; expect 0 or more", name)
		case s.count && !allowsWholeNumber(e):
			c.Report(place, "%s is a whole number, so nothing could pass; expect a whole number", name)
		case field.IsHarness(name) && s.kind == field.KindBool && !e.Holds(field.Bool(false)):
			c.Report(place, "%s is false at the end, so nothing could pass; wait for it in a step", name)
		}
	}
}

var howToExpect = map[field.Kind]string{
	field.KindNumber: "write a number without quotes, or a range as {min:, max:}",
	field.KindString: "write the text in quotes",
	field.KindBool:   "write true or false, without quotes",
	field.KindList:   "write a list, or {subset_of: [...]}",
	field.KindMap:    "give each entry a field of its own",
}

// namesAnotherField reports an expected text that was probably meant as a reference to a field. It accepts `state: done`
// beside a field called done, if state is known to hold strings.
func namesAnotherField(name, text string, s shape, fields map[string]bool) bool {
	holdsWords := s.plain || cmp.Or(s.kind, s.usual) == field.KindString
	return !holdsWords && text != name && fields[strings.TrimPrefix(text, field.Before+".")]
}

func isMixed(a, b field.Kind) bool {
	return a == field.KindNumber && b == field.KindString || a == field.KindString && b == field.KindNumber
}

func allowsWholeNumber(e field.Expectation) bool {
	least := cmp.Or(e.Equals, e.Min)
	if least == nil {
		return true
	}
	n, _ := least.Number()
	return n == math.Ceil(n) || e.Holds(field.Float(math.Ceil(n)))
}

// comparisons refuses those that are certain to be mistakes. Other mistakes are found at evaluation.
func (c checker) comparisons(at path, e *expr.Expr) {
	var reported []string
	for _, comparison := range e.Comparisons() {
		for i, operand := range comparison.Operands {
			other := comparison.Operands[1-i]
			s, known := c.shapeOf(operand)
			t, otherIsField := c.shapeOf(other)
			if !known || slices.Contains(reported, operand.Path) {
				continue
			}
			switch otherKind := cmp.Or(other.Literal, t.kind); {
			case isMixed(s.kind, otherKind):
				c.Report(at, "%s is %s, and is compared with %s; %s", operand.Path, s.kind, otherKind, howToExpect[s.kind])
			case comparison.Orders && !s.plain && otherKind == field.KindString:
				c.Report(at, "this orders %s, and conditions see strings hashed; compare it in a probe's fields instead", operand.Path)
			case otherIsField && t.plain && !s.plain && s.mayBeString() && t.mayBeString():
				c.Report(at, "%s is plain and %s is hashed, so the same word would differ; list both under plain, or neither", other.Path, operand.Path)
			default:
				continue
			}
			reported = append(reported, operand.Path, other.Path)
		}
	}
}

// shapeOf describes an operand. Of a list's item, it knows only whether the list is plain.
func (c checker) shapeOf(operand expr.Operand) (shape, bool) {
	s, known := c.shapes.of(operand.Path)
	if operand.Item {
		return shape{plain: s.plain}, known
	}
	return s, known
}

func (s shape) mayBeString() bool {
	kind := cmp.Or(s.kind, s.usual)
	return kind != field.KindNumber && kind != field.KindBool
}

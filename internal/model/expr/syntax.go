package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/shakedown/shakedown/internal/model/field"
)

// syntax is what can be told about an expression without running it.
type syntax struct {
	reads, guarded, strings, functions []string
	mayBeBool                          bool
}

// These look like variables, but name a type or a group of functions.
var reserved = []string{"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"}
var namespaces = []string{"lists", "math", "sets", "strings"}

func inspect(root ast.Expr) syntax {
	var s syntax
	s.walk(root, reserved)
	slices.Sort(s.reads)
	s.reads = slices.Compact(s.reads)
	slices.Sort(s.guarded)
	s.guarded = slices.Compact(s.guarded)
	return s
}

func (s *syntax) walk(e ast.Expr, bound []string) {
	if path, ok := s.path(e); ok {
		if root, _, _ := strings.Cut(path, "."); !slices.Contains(bound, root) {
			s.reads = append(s.reads, path)
		}
		return
	}
	var children []ast.Expr
	switch e.Kind() {
	case ast.LiteralKind:
		s.literal(e)
	case ast.SelectKind:
		children = []ast.Expr{e.AsSelect().Operand()}
	case ast.CallKind:
		var name string
		name, children = callOf(e)
		s.functions = append(s.functions, name)
	case ast.ListKind:
		children = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			children = append(children, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		s.walk(loop.IterRange(), bound)
		bound = slices.Concat(bound, []string{loop.IterVar(), loop.IterVar2(), loop.AccuVar()})
		children = []ast.Expr{loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()}
	default:
	}
	earlier := len(s.reads)
	for _, child := range children {
		s.walk(child, bound)
	}
	if e.AsCall().FunctionName() == known {
		s.guarded = append(s.guarded, s.reads[earlier:]...)
	}
}

// path reads a.b["c"] as a.b.c. A key is a string that the contract names, like any literal.
func (s *syntax) path(e ast.Expr) (string, bool) {
	switch {
	case e.Kind() == ast.IdentKind:
		return e.AsIdent(), true
	case e.Kind() == ast.SelectKind:
		s.strings = append(s.strings, e.AsSelect().FieldName())
		parent, ok := s.path(e.AsSelect().Operand())
		return parent + "." + e.AsSelect().FieldName(), ok
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		parent, ok := s.path(e.AsCall().Args()[0])
		key, isString := s.literal(e.AsCall().Args()[1])
		return parent + "." + key, ok && isString
	}
	return "", false
}

func (s *syntax) literal(e ast.Expr) (string, bool) {
	text, isString := e.AsLiteral().(types.String)
	if isString {
		s.strings = append(s.strings, string(text))
	}
	return string(text), isString
}

// callOf gives a call's full name, and its operands with the receiver first. Any other node has no name.
func callOf(e ast.Expr) (name string, operands []ast.Expr) {
	call := e.AsCall()
	switch {
	case !call.IsMemberFunction():
		return call.FunctionName(), call.Args()
	case slices.Contains(namespaces, call.Target().AsIdent()):
		return call.Target().AsIdent() + "." + call.FunctionName(), call.Args()
	}
	return call.FunctionName(), slices.Concat([]ast.Expr{call.Target()}, call.Args())
}

// A Comparison is an ==, !=, in or ordering operator, with what the syntax alone says about its operands.
type Comparison struct {
	Orders   bool
	Operands [2]Operand
}

// An Operand is a path or a literal. Anything else leaves it empty.
type Operand struct {
	Path string
	// Item is true where the operand is an item of the list at Path, and not the list.
	Item bool
	// Literal is the kind of a literal.
	Literal field.Kind
}

func comparisons(root ast.Expr) []Comparison {
	var found []Comparison
	// Parents come first, so a loop's variable is known by the time that its body is read.
	loops := map[string]Operand{}
	operand := func(e ast.Expr) Operand {
		if e.Kind() == ast.LiteralKind {
			return Operand{Literal: kindOf(e.AsLiteral().Type().TypeName())}
		}
		path, isPath := new(syntax).path(e)
		variable, _, inside := strings.Cut(path, ".")
		if item, bound := loops[variable]; isPath && !bound {
			return Operand{Path: path}
		} else if isPath && !inside {
			return item
		}
		return Operand{}
	}
	itemOf := func(list ast.Expr) Operand {
		if o := operand(list); o.Path != "" && !o.Item {
			return Operand{Path: o.Path, Item: true}
		}
		return Operand{}
	}
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if loop := e.AsComprehension(); e.Kind() == ast.ComprehensionKind {
			loops[loop.IterVar()] = itemOf(loop.IterRange())
		}
		switch name, operands := callOf(e); name {
		case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
			orders := name != operators.Equals && name != operators.NotEquals
			found = append(found, Comparison{Orders: orders, Operands: [2]Operand{operand(operands[0]), operand(operands[1])}})
		case operators.In:
			found = append(found, Comparison{Operands: [2]Operand{operand(operands[0]), itemOf(operands[1])}})
			for _, element := range operands[1].AsList().Elements() {
				found = append(found, Comparison{Operands: [2]Operand{operand(operands[0]), operand(element)}})
			}
		}
	}))
	return found
}

// kindOf translates the name of a CEL type. It is empty for dyn, and for types that JSON lacks.
func kindOf(typeName string) field.Kind {
	return map[string]field.Kind{
		types.IntType.TypeName(): field.KindNumber, types.UintType.TypeName(): field.KindNumber, types.DoubleType.TypeName(): field.KindNumber,
		types.StringType.TypeName(): field.KindString, types.BoolType.TypeName(): field.KindBool,
		types.ListType.TypeName(): field.KindList, types.MapType.TypeName(): field.KindMap,
	}[typeName]
}

package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/shakedown/shakedown/internal/model/field"
)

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

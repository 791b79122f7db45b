package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// strictProgram rewrites an expression to call the functions in strict.go, since CEL's operators cannot be overridden.
// CEL's own say that 3 != "3", round integers when comparing them with doubles, and search lists in linear time.
func strictProgram(env *cel.Env, source string, hashes bool) (cel.Program, error) {
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstOf(issues)
	}
	root := tree.NativeRep().Expr()
	r := &rewriter{ExprFactory: ast.NewExprFactory(), lastID: ast.MaxID(tree.NativeRep())}
	if hashes {
		r.guardHashes(root)
	} else {
		ast.PostOrderVisit(root, ast.NewExprVisitor(r.foldHeaders))
	}
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if loop := e.AsComprehension(); e.Kind() == ast.ComprehensionKind {
			r.loopVariables = append(r.loopVariables, loop.IterVar(), loop.AccuVar())
		}
	}))
	ast.PostOrderVisit(root, ast.NewExprVisitor(r.replaceCall))
	r.bindSets(root)
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, firstOf(issues)
	}
	return env.Program(tree, cel.CostTracking(strictLibrary{}), cel.CostLimit(CostLimit))
}

type rewriter struct {
	ast.ExprFactory
	lastID        int64
	loopVariables []string
	// sets are the collections that are indexed once for the whole evaluation.
	sets []ast.Expr
}

func (r *rewriter) id() int64 {
	r.lastID++
	return r.lastID
}

func (r *rewriter) call(function string, args ...ast.Expr) ast.Expr {
	return r.NewCall(r.id(), function, args...)
}

// move copies a node's content to a new node, so that the old one can become its parent.
func (r *rewriter) move(e ast.Expr) ast.Expr {
	moved := r.NewUnspecifiedExpr(r.id())
	moved.SetKindCase(e)
	return moved
}

func (r *rewriter) wrap(e ast.Expr, function string) { e.SetKindCase(r.call(function, r.move(e))) }

func (r *rewriter) replaceCall(e ast.Expr) {
	name, operands := callOf(e)
	switch name {
	case operators.Equals:
		e.SetKindCase(r.call(fnEquals, operands...))
	case operators.NotEquals:
		e.SetKindCase(r.call(operators.LogicalNot, r.call(fnEquals, operands...)))
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		e.SetKindCase(r.call(name, r.call(fnCompare, operands...), r.NewLiteral(r.id(), types.IntZero)))
	case operators.In:
		e.SetKindCase(r.call(fnHas, r.set(operands[1]), operands[0]))
	case "sets.contains", "hasAll":
		e.SetKindCase(r.call(fnHasAll, r.set(operands[0]), operands[1]))
	case "hasOnly":
		e.SetKindCase(r.call(fnHasAll, r.set(operands[1]), operands[0]))
	case "sets.intersects", "hasAny":
		e.SetKindCase(r.call(fnHasAny, r.set(operands[0]), operands[1]))
	case "sets.equivalent", "hasExactly":
		e.SetKindCase(r.call(fnSameItems, operands...))
	case "distinct":
		e.SetKindCase(r.call(fnDistinct, operands...))
	case "sum":
		e.SetKindCase(r.call(fnSum, operands...))
	}
}

// set indexes a collection. One that reads no loop variable is indexed once, however often a loop searches it.
func (r *rewriter) set(collection ast.Expr) ast.Expr {
	indexed := r.call(fnSet, collection)
	for _, path := range inspect(collection).reads {
		if variable, _, _ := strings.Cut(path, "."); slices.Contains(r.loopVariables, variable) {
			return indexed
		}
	}
	r.sets = append(r.sets, indexed)
	return r.NewIdent(r.id(), setName(len(r.sets)-1))
}

func setName(i int) string { return fmt.Sprint("@set", i) }

// bindSets declares the sets around the whole expression, as cel.bind does: each is the accumulator of an
// empty loop, which CEL works out only when it is first read.
func (r *rewriter) bindSets(root ast.Expr) {
	for i, indexed := range slices.Backward(r.sets) {
		root.SetKindCase(r.NewComprehension(r.id(), r.NewList(r.id(), nil, nil), "#unused", setName(i), indexed,
			r.NewLiteral(r.id(), types.False), r.NewIdent(r.id(), setName(i)), r.move(root)))
	}
}

// foldHeaders makes lookups case-insensitive in any variable or field named headers.
func (r *rewriter) foldHeaders(e ast.Expr) {
	if e.AsIdent() == "headers" || e.AsSelect().FieldName() == "headers" {
		r.wrap(e, fnAnyCase)
	}
}

// guardHashes makes it an error to use a hashed string for anything but a test of equality.
func (r *rewriter) guardHashes(root ast.Expr) {
	var whole, withItems []ast.Expr
	harmless := map[int64]bool{}
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		switch name, operands := callOf(e); name {
		case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
			"size", "reverse", "strings.quote", "int", "uint", "double", "bool", "bytes", "timestamp", "duration":
			whole = append(whole, operands...)
		case operators.Add:
			// CEL builds the result of map() in place only while its step is a plain `result + [item]`.
			if operands[1].Kind() != ast.ListKind {
				whole = append(whole, operands...)
			}
		case "sort", "join", "format":
			if !harmless[e.ID()] {
				withItems = append(withItems, operands...)
			}
		case "@sortByAssociatedKeys":
			withItems = append(withItems, operands[1])
		case operators.Equals, operators.NotEquals, operators.In:
			a, b := operands[0], operands[1]
			// Comparing two sorted lists gives the same answer whether they are sorted by value or by hash.
			if name != operators.In && a.AsCall().FunctionName() == "sort" && b.AsCall().FunctionName() == "sort" {
				harmless[a.ID()], harmless[b.ID()] = true, true
			}
			// A string that the condition builds is not hashed, so it would never equal a hashed field.
			if makesString(a) && !isConstant(b) || makesString(b) && !isConstant(a) {
				withItems = append(withItems, a, b)
			}
		}
	}))
	for _, e := range whole {
		r.wrap(e, fnUnhashed)
	}
	for _, e := range withItems {
		r.wrap(e, fnAllUnhashed)
	}
}

func makesString(e ast.Expr) bool {
	name, operands := callOf(e)
	return name == "string" || name == "format" || name == "join" || name == operators.Add && slices.ContainsFunc(operands, func(operand ast.Expr) bool {
		_, isString := operand.AsLiteral().(types.String)
		return isString || makesString(operand)
	})
}

func isConstant(e ast.Expr) bool { return len(inspect(e).reads) == 0 }

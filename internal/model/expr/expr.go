// Package expr compiles and evaluates the CEL of a contract, over JSON values.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/shakedown/shakedown/internal/model/field"
)

// CostLimit bounds one evaluation, in CEL's own units: roughly one for each element visited.
const CostLimit = 1_000_000

// A Misuse is the error for an expression that has no meaningful answer, such as whether a number equals a string. Its
// text holds no value, so it may go into evidence.
type Misuse string

func (m Misuse) Error() string { return string(m) }

const (
	errMixed     Misuse = field.Mixed
	errHashed    Misuse = "a hashed string can only be tested for equality with a field or a literal; work the answer out in the probe's fields"
	errNotFinite Misuse = "a number is NaN or infinite"
	errTooCostly Misuse = "it exceeds the cost limit; search a list with `in`, and not with a loop inside a loop"
)

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	// Most expressions need only one of their programs, so each is made at its first use.
	overAnswers, overFields, unchanged func() (cel.Program, error)
	version1                           bool
	kind                               field.Kind
	comparisons                        []Comparison
	syntax
}

// compiled caches compilations by their source, since every observation evaluates all of them again.
var compiled = struct {
	sync.Mutex
	bySource map[string]func() (*Expr, error)
}{bySource: map[string]func() (*Expr, error){}}

// mostCompiled is the size at which the cache starts afresh. A worker meets new contracts for as long as it runs.
const mostCompiled = 4096

// Compile parses and checks an expression. It accepts any variable, so the caller must check Reads against those that exist.
func Compile(source string) (*Expr, error) { return compilation(source)() }

func compilation(source string) func() (*Expr, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if compiled.bySource[source] == nil {
		if len(compiled.bySource) >= mostCompiled {
			clear(compiled.bySource)
		}
		compiled.bySource[source] = sync.OnceValues(func() (*Expr, error) { return compile(source) })
	}
	return compiled.bySource[source]
}

func compile(source string) (*Expr, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstOf(issues)
	}
	e := &Expr{syntax: inspect(tree.NativeRep().Expr())}
	variables := map[string]cel.EnvOption{}
	for _, path := range e.reads {
		name, _, _ := strings.Cut(path, ".")
		variables[name] = cel.Variable(name, cel.DynType)
	}
	if env, err = env.Extend(slices.Collect(maps.Values(variables))...); err != nil {
		return nil, fmt.Errorf("declare variables: %w", err)
	}
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, firstOf(issues)
	}
	e.kind, e.comparisons = kindOf(tree.OutputType().TypeName()), comparisons(tree.NativeRep().Expr())
	e.mayBeBool = tree.OutputType().IsAssignableType(cel.BoolType)
	e.overAnswers = sync.OnceValues(func() (cel.Program, error) { return strictProgram(env, source, false) })
	e.overFields = sync.OnceValues(func() (cel.Program, error) { return strictProgram(env, source, true) })
	e.unchanged = sync.OnceValues(func() (cel.Program, error) { return env.Program(tree, cel.CostLimit(CostLimit)) })
	return e, nil
}

// Version1 returns the expression as it judged evidence of version 1: CEL's own operators, and no Misuse.
func (e *Expr) Version1() *Expr {
	old := *e
	old.overAnswers, old.overFields, old.version1 = e.unchanged, e.unchanged, true
	return &old
}

// CompileCondition compiles a condition over observed fields. Their strings may be hashes, so it rejects string functions.
func CompileCondition(source string) (*Expr, error) {
	e, err := CompileMatch(source)
	if err != nil {
		return nil, err
	}
	for _, name := range e.functions {
		if slices.Contains(stringFunctions, name) {
			return nil, fmt.Errorf("%s looks inside a string, and conditions see strings hashed; use it in a probe's fields instead", name)
		}
	}
	return e, nil
}

// CompileMatch compiles a condition on values that are not hashed, so it may look inside their strings.
func CompileMatch(source string) (*Expr, error) {
	e, err := Compile(source)
	if err == nil && !e.mayBeBool {
		return nil, errors.New("a condition must be true or false")
	}
	return e, err
}

var stringFunctions = []string{
	"charAt", "contains", "endsWith", "indexOf", "lastIndexOf", "lowerAscii", "matches", "replace",
	"split", "startsWith", "substring", "trim", "upperAscii",
}

// Reads lists the dotted paths that the expression reads, such as before.output_ids.
func (e *Expr) Reads() []string { return e.reads }

// Strings lists the string literals in the expression.
func (e *Expr) Strings() []string { return e.strings }

// Kind is the type of the result, or empty if that depends on a variable.
func (e *Expr) Kind() field.Kind { return e.kind }

// Comparisons lists the comparisons that the expression makes.
func (e *Expr) Comparisons() []Comparison { return e.comparisons }

// Guarded lists the paths that are named inside has().
func (e *Expr) Guarded() []string { return e.guarded }

// Eval evaluates over a probe's response or a witness's request. It fails if the result depends on a missing variable.
func (e *Expr) Eval(vars field.Set) (field.Value, error) {
	out, err := e.run(e.overAnswers, vars)
	if err != nil {
		return field.Value{}, err
	}
	return valueOf(out)
}

// Holds evaluates a condition over observed fields, whose strings may be hashes.
func (e *Expr) Holds(vars field.Set) (bool, error) {
	out, err := e.run(e.overFields, vars)
	if err != nil {
		return false, err
	}
	holds, isBool := out.Value().(bool)
	if !isBool {
		return false, fmt.Errorf("want true or false, got a %s", out.Type().TypeName())
	}
	return holds, nil
}

func (e *Expr) run(plan func() (cel.Program, error), vars field.Set) (ref.Val, error) {
	program, err := plan()
	if err != nil {
		return nil, err
	}
	if e.version1 {
		out, _, err := program.Eval(roundUnsigned(nest(vars)))
		return out, err
	}
	out, _, err := program.Eval(nest(vars))
	if misuse, ok := errors.AsType[Misuse](err); ok {
		return nil, misuse
	} else if _, ok := errors.AsType[interpreter.EvalCancelledError](err); ok {
		return nil, errTooCostly
	}
	return out, err
}

// Eval compiles and evaluates in one call.
func Eval(source string, vars field.Set) (field.Value, error) {
	e, err := Compile(source)
	if err != nil {
		return field.Value{}, err
	}
	return e.Eval(vars)
}

func firstOf(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message, _, _ := strings.Cut(first.Message, " (in container")
	return fmt.Errorf("column %d: %s", first.Location.Column()+1, message)
}

const known = "@known"

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(),
		cel.Lib(strictLibrary{}),
		cel.CrossTypeNumericComparisons(true),
		cel.Function("sum", cel.Overload("sum_list", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(roundedSum))),
		// CEL's own has() takes only a.b, and fails when a is missing too. Any field here may be unknown.
		cel.Function(known, cel.Overload("known_dyn", []*cel.Type{cel.DynType}, cel.BoolType, cel.OverloadIsNonStrict(),
			cel.UnaryBinding(func(v ref.Val) ref.Val { return types.Bool(!types.IsUnknownOrError(v)) }))),
		cel.Macros(cel.GlobalMacro("has", 1, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
			return f.NewCall(known, args[0]), nil
		})),
	)
})

package analyzer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
)

// holder returns how many of a name's parts are those of a struct, list or map that the rest reach into, or 0. As in
// Spark, the longest name that is a column's wins.
func (s *scope) holder(c ast.Column) int {
	views := []*relation{&s.relation, {fields: s.lateral}}
	if s.groups != nil {
		views = slices.Insert(views, 0, &s.groups.input.relation)
	}
	for n := len(c.Parts); n > 0; n-- {
		for _, view := range views {
			f, err := view.find(ast.Column{Parts: c.Parts[:n], Of: c.Of, Dotted: c.Dotted}, s.seesHidden)
			if n == len(c.Parts) && (f != nil || err != nil) {
				return 0
			} else if err != nil || f != nil && f.column.Type.IsNested() {
				return n
			}
		}
	}
	return 0
}

func isFieldName(s *scope, op any, _ *ast.Expr) bool {
	c := op.(ast.Column)
	return len(c.Parts) > 1 && s.holder(c) > 0
}

// findField takes off one part at a time, since what is left may be a key of an aggregation.
func findField(s *scope, c ast.Column, _ *ast.Expr) (function.Value, error) {
	return s.bind(lastField(c))
}

func lastField(c ast.Column) *ast.Expr {
	name := c.Parts[len(c.Parts)-1]
	c.Parts = c.Parts[:len(c.Parts)-1]
	return ast.NewCall(function.GetItem, ast.NewExpr(c), ast.Text(name))
}

func takesNames(_ *scope, op any, _ *ast.Expr) bool {
	f, err := function.Lookup(op.(ast.Call).Name)
	return err == nil && f.TakesNames()
}

// callWithNames calls a function such as struct, which names fields after its arguments.
func callWithNames(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	f, args, err := s.bindCall(call, e)
	if err != nil {
		return function.Value{}, err
	}
	var names []string
	for i, arg := range e.Args {
		if c, ok := arg.Op.(ast.Column); ok && call.Bound && s.holder(c) > 0 {
			arg = lastField(c)
		}
		switch op := arg.Op.(type) {
		case ast.Alias:
			names = append(names, op.Names[0])
		case ast.Column:
			names = append(names, op.Parts[len(op.Parts)-1])
		case ast.Star:
			fields, _ := expandStar(s, op, arg) // as bindCall did
			names = append(names, namesOf(fields)...)
		default:
			name := itemName(arg)
			if name != "" && call.Bound && s.typeOf(arg.Args[0]).Kind != vector.KindStruct {
				name = ""
			}
			if name == "" && sameFunction(call.Name, "struct") { // by its place before any star is expanded
				name = fmt.Sprint("col", i+1)
			}
			names = append(names, name)
		}
	}
	return f.CallNamed(s.context(nil), args, names)
}

// itemName is the b of a.b or a['b'], and else empty.
func itemName(e *ast.Expr) string {
	if isCall(e, function.GetItem, 2) {
		if key, ok := e.Args[1].Op.(ast.Literal); ok && key.Value.Type.Kind == vector.KindString {
			return key.Value.StringAt(0)
		}
	}
	return ""
}

func isLambda(e *ast.Expr) bool {
	_, ok := e.Op.(ast.Lambda)
	return ok
}

func hasLambda(_ *scope, _ any, e *ast.Expr) bool { return slices.ContainsFunc(e.Args, isLambda) }

// callWithLambdas leaves it to the function to bind each lambda's body, since only that knows the parameters' types.
func callWithLambdas(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	first := slices.IndexFunc(e.Args, isLambda)
	var lambdas []function.Lambda
	for _, arg := range e.Args[first:] {
		if !isLambda(arg) {
			return function.Value{}, fmt.Errorf("%s has an argument after its lambda", call.Name)
		} else if arg.Any(needsRows) {
			return function.Value{}, ast.Unsupportedf("a window, a subquery or a table function inside a lambda").Instead("compute it as a column first")
		}
		names := arg.Op.(ast.Lambda).Params
		lambdas = append(lambdas, function.Lambda{Params: len(names), Apply: func(params []*expr.Expr) (*expr.Expr, error) {
			return s.bindBody(arg.Args[0], names, params)
		}})
	}
	f, args, err := s.bindCall(call, ast.NewExpr(call, e.Args[:first]...))
	if err != nil {
		return function.Value{}, err
	}
	return f.CallWith(s.context(nil), args, lambdas)
}

func needsRows(e *ast.Expr) bool {
	return isSubquery(e) || addsStep(e) || kindOf(e) == function.Window
}

func (s *scope) bindBody(body *ast.Expr, names []string, params []*expr.Expr) (*expr.Expr, error) {
	around, window := s.params, s.window
	defer func() { s.params, s.window = around, window }()
	s.params, s.window = nil, nil // so that no aggregate inside becomes a window's, whose arguments are columns
	for i, name := range names {
		if s.param(ast.Column{Parts: []string{name}}) != nil {
			return nil, errors.New("two parameters of a lambda have one name (INVALID_LAMBDA_FUNCTION_CALL.DUPLICATE_ARG_NAMES)")
		}
		s.params = append(s.params, newField(name, params[i], true))
	}
	s.params = append(s.params, around...)
	v, err := s.bind(body)
	return v.Expr, err
}

// param returns the innermost parameter that a name starts with, or nil.
func (s *scope) param(c ast.Column) *field {
	if len(s.params) == 0 || c.Of != nil {
		return nil
	}
	return (&relation{fields: s.params}).named(c.Parts[0])
}

func usesParam(s *scope, _ any, e *ast.Expr) bool {
	return len(s.params) > 0 && e.Any(func(part *ast.Expr) bool {
		c, ok := part.Op.(ast.Column)
		return ok && s.param(c) != nil
	})
}

func findParam(s *scope, c ast.Column, e *ast.Expr) (function.Value, error) {
	if len(c.Parts) > 1 {
		return findField(s, c, e)
	}
	return s.param(c).value(), nil
}

// checkComparable refuses columns with maps in them, where Spark won't take maps for keys.
func checkComparable(columns []*expr.Expr) error {
	for _, column := range columns {
		if err := expr.CheckOrdered(column.Type); err != nil {
			return fmt.Errorf("the column %q: %w", column.Name, err)
		}
	}
	return nil
}

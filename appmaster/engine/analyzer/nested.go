package analyzer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// holder returns how many of a name's parts are those of a struct, list or map that the rest reach into, or 0. As in
// Spark, the longest name that is a column's wins.
func (s *scope) holder(c ast.Column) int {
	views := []*relation{&s.relation, {fields: s.lateral}}
	if s.groups != nil {
		views = append(views, &s.groups.input.relation)
	}
	for n := len(c.Parts); n > 0; n-- {
		for _, view := range views {
			f, err := view.find(ast.Column{Parts: c.Parts[:n], Of: c.Of}, s.seesHidden)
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
	last := len(c.Parts) - 1
	return s.bind(ast.NewCall(function.GetItem,
		ast.NewExpr(ast.Column{Parts: c.Parts[:last], Of: c.Of}), ast.NewExpr(ast.Literal{Value: expr.Text(c.Parts[last]).Value})))
}

// structOfStar returns the name before a star, unless that is no struct's or is also a relation's alias.
func (s *scope) structOfStar(star ast.Star) *ast.Expr {
	if star.Alias == "" || slices.ContainsFunc(s.fields, func(f *field) bool { return strings.EqualFold(f.alias, star.Alias) }) {
		return nil
	}
	parts := strings.Split(star.Alias, ".")
	if s.holder(ast.Column{Parts: append(parts, "*"), Of: star.Of}) == 0 {
		return nil
	}
	return ast.NewExpr(ast.Column{Parts: parts, Of: star.Of})
}

// expandStruct gives a field for each of a struct's.
func (s *scope) expandStruct(name *ast.Expr, except []*ast.Expr) (fields []*field, _ error) {
	v, err := s.bind(name)
	if err != nil {
		return nil, err
	} else if len(except) > 0 {
		return nil, ast.Unsupportedf("leaving fields out of %v.*", name).Instead("use DropFields")
	} else if v.Type.Kind != vector.KindStruct {
		return nil, fmt.Errorf("%v has type %v, but only a struct can be followed by .*", name, v.Type)
	}
	for _, f := range v.Type.Fields() {
		e, err := s.mode().Call(expr.OpField, v.Expr, expr.Text(f.Name))
		if err != nil {
			return nil, err
		}
		fields = append(fields, newField(f.Name, e, true))
	}
	return fields, nil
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
	for _, arg := range e.Args {
		switch op := arg.Op.(type) {
		case ast.Alias:
			names = append(names, op.Names[0])
		case ast.Column:
			names = append(names, op.Parts[len(op.Parts)-1])
		case ast.Star:
			fields, _ := expandStar(s, op, arg) // as bindCall did
			names = append(names, namesOf(fields)...)
		default:
			names = append(names, "")
		}
	}
	return f.CallNamed(s.context(nil), args, names)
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
	switch e.Op.(type) {
	case ast.Over, ast.Subquery:
		return true
	}
	return kindOf(e) == function.Table || kindOf(e) == function.Window
}

func (s *scope) bindBody(body *ast.Expr, names []string, params []*expr.Expr) (*expr.Expr, error) {
	around, window := s.params, s.window
	defer func() { s.params, s.window = around, window }()
	s.params, s.window = nil, nil // so that no aggregate inside becomes a window's, whose arguments are columns
	for i, name := range names {
		if s.param(ast.Column{Parts: []string{name}}) != nil {
			return nil, errors.New("two parameters of a lambda have one name")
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

package analyzer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
	"github.com/bobbin/bobbin/internal/conf"
)

func literal(s *scope, op ast.Literal, _ *ast.Expr) (function.Value, error) {
	if op.NegativeScale && textvalue.NegativeScales(s.settings) {
		return function.Value{}, ast.Unsupportedf("a %v", textvalue.NegativeScale)
	}
	return function.Value{Expr: expr.Literal(op.Value), Nullable: op.Value.IsNull(0)}, nil
}

func cast(s *scope, op ast.Cast, e *ast.Expr) (function.Value, error) {
	v, err := s.bind(e.Args[0])
	if err != nil {
		return v, err
	}
	return function.Cast(s.mode(), v, op.To, op.Try)
}

func isWrapper(_ *scope, _ any, e *ast.Expr) bool { return e.Bare() != e }

// unwrap ignores a name or a direction where it means nothing.
func unwrap(s *scope, op ast.ExprOp, e *ast.Expr) (function.Value, error) {
	if alias, ok := op.(ast.Alias); ok && len(alias.Names) != 1 {
		return function.Value{}, fmt.Errorf("%v is one column, but has the names %q", e.Args[0], alias.Names)
	}
	return s.bind(e.Args[0])
}

func refuseValue(_ *scope, op ast.Invalid, _ *ast.Expr) (function.Value, error) {
	return function.Value{}, op.Err
}

// kindOf is the kind of function that e calls. Anything else counts as a scalar.
func kindOf(e *ast.Expr) function.Kind {
	if call, ok := e.Op.(ast.PythonCall); ok && call.Function.Kind.IsAggregate() {
		return function.Aggregate
	} else if call, ok := e.Op.(ast.Call); ok {
		if f, err := function.Lookup(call.Name); err == nil {
			return f.Kind
		}
	}
	return function.Scalar
}

// isCall reports whether e calls a function, by any of its names, with that many arguments.
func isCall(e *ast.Expr, name string, args int) bool {
	call, ok := e.Op.(ast.Call)
	return ok && len(e.Args) == args && sameFunction(call.Name, name)
}

func sameFunction(name, other string) bool {
	f, _ := function.Lookup(name)
	g, _ := function.Lookup(other)
	return name == other || f != nil && f == g
}

func isCallOf(kind function.Kind) func(*scope, any, *ast.Expr) bool {
	return func(_ *scope, _ any, e *ast.Expr) bool { return kindOf(e) == kind }
}

// bindCall finds a call's function and binds its arguments, among which a star stands for its columns.
func (s *scope) bindCall(call ast.Call, e *ast.Expr) (f *function.Function, args []function.Value, err error) {
	if f, err = function.Lookup(call.Name); err != nil {
		// Many of Spark's names end alike, so one with another start is no slip.
		if nearest := conf.Nearest(call.Name, function.Names()); nearest != "" && strings.HasPrefix(strings.ToLower(call.Name), nearest[:1]) {
			err = ast.Unsupportedf("the function %q", call.Name).Instead(fmt.Sprintf("the nearest name is %q", nearest))
		}
		return nil, nil, err
	} else if call.Filtered {
		return nil, nil, ast.Unsupportedf("FILTER on anything but an aggregate of groups")
	} else if call.IgnoreNulls || call.Ordered > 0 {
		return nil, nil, fmt.Errorf("%s takes neither IGNORE NULLS nor WITHIN GROUP (INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX)", call.Name)
	} else if call.Distinct && f.Kind != function.Aggregate {
		return nil, nil, fmt.Errorf("%s is no aggregate function, so it can't be distinct (INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX)", call.Name)
	}
	for _, arg := range e.Args {
		star, isStar := arg.Op.(ast.Star)
		if !isStar {
			v, err := s.bind(arg)
			if err != nil {
				return nil, nil, err
			}
			args = append(args, v)
		} else if countsRows(call, e) {
			args = append(args, function.Value{Expr: expr.Int(vector.Int32, 1)})
		} else if call.Name == "count" && len(e.Args) == 1 && star.Alias != "" && s.structOfStar(star) == nil {
			return nil, nil, fmt.Errorf("count(%s.*) would skip the rows that have a null; write count(*), or list the columns", star.Alias)
		} else {
			fields, err := expandStar(s, star, arg)
			if err != nil {
				return nil, nil, err
			}
			for _, f := range fields {
				args = append(args, f.value())
			}
		}
	}
	return f, args, f.Check(call.Name, len(args))
}

// countsRows holds for count(*).
func countsRows(call ast.Call, e *ast.Expr) bool {
	return strings.EqualFold(call.Name, "count") && !call.Distinct && len(e.Args) > 0 && e.Args[0].Op == (ast.Star{}) && len(e.Args[0].Args) == 0
}

func (s *scope) mode() expr.Mode { return expr.ModeOf(s.settings) }

func (s *scope) context(rows function.Rows) function.Context {
	return function.Context{Settings: s.settings, Now: s.now, Rows: rows}
}

// settle makes columns of the volatile arguments, so that a function may use them any number of times.
func (s *scope) settle(args []function.Value) {
	for i, arg := range args {
		if arg.Volatile() {
			args[i].Expr = s.column(arg.Expr, "")
		}
	}
}

func callScalar(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	if name := s.fileColumnOf(e); name != "" {
		return s.fileColumn(name, e)
	}
	f, args, err := s.bindCall(call, e)
	if err != nil {
		return function.Value{}, err
	}
	c := s.context(nil)
	c.Seed = call.Seed
	return f.Call(c, args)
}

func hasKeyword(_ *scope, _ any, e *ast.Expr) bool {
	return slices.ContainsFunc(e.Args, func(arg *ast.Expr) bool {
		_, ok := arg.Op.(ast.Keyword)
		return ok
	})
}

func placeKeywords(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	args, err := function.ByPosition(call.Name, e.Args)
	if err != nil {
		return function.Value{}, err
	}
	return s.bind(ast.NewExpr(call, args...))
}

package analyzer

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func literal(_ *scope, op ast.Literal, _ *ast.Expr) (function.Value, error) {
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
	if call, ok := e.Op.(ast.Call); ok {
		if f, err := function.Lookup(call.Name); err == nil {
			return f.Kind
		}
	}
	return function.Scalar
}

func isCallOf(kind function.Kind) func(*scope, any, *ast.Expr) bool {
	return func(_ *scope, _ any, e *ast.Expr) bool { return kindOf(e) == kind }
}

// bindCall finds a call's function and binds its arguments, among which a star stands for its columns.
func (s *scope) bindCall(call ast.Call, e *ast.Expr) (f *function.Function, args []function.Value, err error) {
	if f, err = function.Lookup(call.Name); err != nil {
		return nil, nil, err
	} else if call.Filtered {
		return nil, nil, ast.Unsupportedf("FILTER on anything but an aggregate of groups")
	} else if call.Distinct && f.Kind != function.Aggregate {
		return nil, nil, fmt.Errorf("%s is no aggregate function, so it can't be distinct", call.Name)
	}
	for _, arg := range e.Args {
		star, isStar := arg.Op.(ast.Star)
		if !isStar {
			v, err := s.bind(arg)
			if err != nil {
				return nil, nil, err
			}
			args = append(args, v)
		} else if strings.EqualFold(call.Name, "count") && !call.Distinct && star == (ast.Star{}) {
			args = append(args, function.Value{Expr: expr.Int(vector.Int32, 1)})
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
	f, args, err := s.bindCall(call, e)
	if err != nil {
		return function.Value{}, err
	}
	return f.Call(s.context(nil), args)
}

func isTableCall(_ *scope, _ any, e *ast.Expr) bool { return kindOf(e.Bare()) == function.Table }

// generate makes a table function's columns.
func generate(s *scope, op ast.ExprOp, e *ast.Expr) (fields []*field, _ error) {
	if s.inCondition {
		return nil, errInCondition
	}
	call := e.Bare()
	f, args, err := s.bindCall(call.Op.(ast.Call), call)
	if err != nil {
		return nil, err
	}
	s.settle(args)
	columns, err := f.Generate(s.context(nil), args)
	if err != nil {
		return nil, err
	}
	alias, named := op.(ast.Alias)
	if named && len(alias.Names) != len(columns) {
		return nil, fmt.Errorf("%v makes %d columns, but has the names %q", call, len(columns), alias.Names)
	}
	var explode plan.Explode
	for i, c := range columns {
		if named {
			c.Name = alias.Names[i]
		}
		explode.Lists = append(explode.Lists, s.column(c.List, ""))
		fields = append(fields, newField(c.Name, plan.NewColumn(c.Name, *c.List.Type.Elem), c.Nullable))
	}
	s.add(explode, columnsOf(fields)...)
	return fields, nil
}

// callTable is generate within an expression.
func callTable(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	fields, err := generate(s, call, e)
	if err != nil {
		return function.Value{}, err
	} else if len(fields) != 1 {
		return function.Value{}, fmt.Errorf("%v makes %d columns; Select it by itself", e, len(fields))
	}
	return fields[0].value(), nil
}

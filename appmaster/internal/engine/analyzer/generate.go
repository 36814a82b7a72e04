package analyzer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func isTableCall(_ *scope, _ any, e *ast.Expr) bool { return kindOf(e.Bare()) == function.Table }

// generate makes a table function's columns.
func generate(s *scope, op ast.ExprOp, e *ast.Expr) ([]*field, error) {
	if s.inCondition {
		return nil, errInCondition
	}
	alias, _ := op.(ast.Alias)
	return s.explode(e.Bare(), alias.Names, false)
}

// explode adds the columns of a call, with their own names if names is empty. With outer, a row that makes none is kept.
func (s *scope) explode(e *ast.Expr, names []string, outer bool) (fields []*field, err error) {
	call, ok := e.Op.(ast.Call)
	if !ok {
		_, err = s.bind(e)
		return nil, cmp.Or(err, fmt.Errorf("%v is no call of a table function", e))
	} else if hasKeyword(s, call, e) {
		args, err := function.ByPosition(call.Name, e.Args)
		if err != nil {
			return nil, err
		}
		e = ast.NewExpr(call, args...)
	}
	if slices.ContainsFunc(e.Args, func(arg *ast.Expr) bool {
		return arg.Any(func(part *ast.Expr) bool { return kindOf(part) == function.Table })
	}) {
		return nil, fmt.Errorf("%s has a table function in an argument (UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS); select that first", call.Name)
	}
	f, args, err := s.bindCall(call, e)
	if err != nil {
		return nil, err
	} else if f.Kind != function.Table {
		return nil, fmt.Errorf("%s is no table function (UNSUPPORTED_GENERATOR.NOT_GENERATOR)", call.Name)
	}
	s.settle(args)
	columns, err := f.Generate(s.context(nil), args)
	if err != nil {
		return nil, err
	} else if len(names) > 0 && len(names) != len(columns) {
		return nil, fmt.Errorf("%v makes %d columns, but has the names %q (UDTF_ALIAS_NUMBER_MISMATCH)", e, len(columns), names)
	}
	var op plan.Explode
	for i, c := range columns {
		if len(names) > 0 {
			c.Name = names[i]
		}
		if outer {
			if c.List, err = s.mode().Call(expr.OpOrOneNull, c.List); err != nil {
				return nil, err
			}
		}
		op.Lists = append(op.Lists, s.column(c.List, ""))
		fields = append(fields, newField(c.Name, plan.NewColumn(c.Name, *c.List.Type.Elem).WithInside(c.List.Child(0).Inside), c.Nullable || outer))
	}
	s.add(op, columnsOf(fields)...)
	return fields, nil
}

// callTable is generate within an expression.
func callTable(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	fields, err := generate(s, call, e)
	if err != nil {
		return function.Value{}, err
	} else if len(fields) != 1 {
		return function.Value{}, fmt.Errorf("%v makes %d columns (UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS); select it by itself", e, len(fields))
	}
	return fields[0].value(), nil
}

func lateralView(s *scope, op ast.LateralView) (relation, error) {
	added, err := s.explode(op.Call, op.Names, op.Outer)
	for _, f := range added {
		f.qualifier = []string{op.Alias}
	}
	s.fields = slices.Concat(s.fields, added)
	return s.finish(), err
}

// tableCall applies a table function to one row of no columns.
func tableCall(s *scope, op ast.TableCall) (_ relation, err error) {
	s.relation = constantRows(nil, &vector.Batch{Len: 1})
	s.fields, err = s.explode(op.Call, nil, false)
	return s.finish(), err
}

// bindingOrder lists the positions of a list's items, with the table functions moved before the first window.
func (s *scope) bindingOrder(items []*ast.Expr) (order []int) {
	var late []int
	for i, e := range items {
		if s.generates && !isTableCall(s, nil, e) && (late != nil || e.Any(isOver)) {
			late = append(late, i)
		} else {
			order = append(order, i)
		}
	}
	return append(order, late...)
}

package analyzer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
)

var errUngrouped = errors.New("an aggregate function belongs in Agg or Select, or before Over, and not inside another")

func callAggregate(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	g := s.groups
	if g == nil {
		return function.Value{}, fmt.Errorf("%v: %w", e, errUngrouped)
	}
	rows, only := groupRows{grouping: g, filtered: call.Filtered}, g.only
	if last := len(e.Args) - 1; call.Filtered && last >= 0 {
		condition, err := g.input.bindCondition(e.Args[last])
		if g.input.inCondition = false; err != nil {
			return function.Value{}, err
		} else if only = condition; g.only != nil {
			only = expr.Connect(expr.OpAnd, []*expr.Expr{g.only, condition})
		}
		call.Filtered = false
		e = ast.NewExpr(call, e.Args[:last]...)
	}
	f, args, err := g.input.bindCall(call, e)
	if err != nil {
		return function.Value{}, err
	} else if only != nil && plan.UsesOuter(only) || slices.ContainsFunc(args, func(arg function.Value) bool { return plan.UsesOuter(arg.Expr) }) {
		return function.Value{}, ast.Unsupportedf("a subquery's aggregate of an outer column, %v,", e)
	}
	if only != nil && len(args) > 0 {
		args[0].Expr = typed(expr.OpCase, args[0].Type, only, args[0].Expr, expr.Null(args[0].Type))
	}
	g.input.settle(args)
	for i, arg := range args {
		if (call.Distinct || f.Distinct) && (i == 0 || arg.Op != expr.OpLiteral) {
			args[i].Expr = g.input.column(arg.Expr, "")
			rows.distinct = append(rows.distinct, args[i].Expr)
		}
	}
	return f.Call(s.context(rows), args)
}

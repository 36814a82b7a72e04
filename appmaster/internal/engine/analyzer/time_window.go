package analyzer

import (
	"errors"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func isTimeWindow(_ *scope, _ any, e *ast.Expr) bool {
	call, ok := e.Op.(ast.Call)
	return ok && sameFunction(call.Name, function.TimeWindow)
}

// timeWindow repeats each row for each window that its time lies in, and so drops one that has no time. All the calls of
// a step must be alike, and stand for one column.
func timeWindow(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	if s.inCondition || s.groups != nil || len(s.params) > 0 {
		return function.Value{}, ast.Unsupportedf("a time window in a condition, in a lambda or after an aggregation").Instead("compute it as a column first")
	}
	windows, err := callScalar(s, call, e)
	if err != nil {
		return windows, err
	}
	list, nullable := s.column(windows.Expr, ""), !windows.Child(0).Never
	for _, p := range s.pending {
		if explode, ok := p.op.(plan.Explode); ok && p.made[0].Name == function.TimeWindow {
			if !slices.Equal(explode.Lists, []*expr.Expr{list}) {
				return windows, errors.New("there are two different time windows, which would multiply the rows; use one")
			}
			return function.Value{Expr: p.made[0], Nullable: nullable}, nil
		}
	}
	column := plan.NewColumn(function.TimeWindow, *list.Type.Elem)
	s.add(plan.Explode{Lists: []*expr.Expr{list}}, column)
	return function.Value{Expr: column, Nullable: nullable}, nil
}

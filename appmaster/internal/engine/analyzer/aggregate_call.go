package analyzer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

var errUngrouped = errors.New("an aggregate function belongs among the results of an aggregation or before OVER, and not inside another " +
	"(INVALID_WHERE_CONDITION)")

// rowsCall is a bound call of an aggregate or a window function.
type rowsCall struct {
	*function.Function
	args  []function.Value
	order []function.Order
}

// bindRowsCall binds a call that has no FILTER.
func (s *scope) bindRowsCall(call ast.Call, args []*ast.Expr) (c rowsCall, err error) {
	plain, keys := ast.Call{Name: call.Name, Distinct: call.Distinct}, args[len(args)-call.Ordered:]
	if c.Function, c.args, err = s.bindCall(plain, ast.NewExpr(plain, args[:len(args)-call.Ordered]...)); err != nil {
		return c, err
	}
	for _, key := range keys {
		v, err := s.bind(key)
		if err != nil {
			return c, err
		} else if call.Distinct && (len(c.args) == 0 || len(keys) > 1 || !v.Equal(c.args[0].Expr) || !strings.Contains(strings.ToLower(call.Name), "agg")) {
			return c, errors.New("with DISTINCT, WITHIN GROUP can only order what is listed (INVALID_WITHIN_GROUP_EXPRESSION.MISMATCH_WITH_DISTINCT_INPUT)")
		}
		direction, _ := key.Op.(ast.SortKey)
		c.order = append(c.order, function.Order{Key: v.Expr, Descending: direction.Descending, NullsLast: direction.NullsLast})
	}
	if call.Distinct && strings.EqualFold(call.Name, "mode") {
		return c, errors.New("mode can't be distinct (INVALID_WITHIN_GROUP_EXPRESSION.DISTINCT_UNSUPPORTED)")
	} else if call.IgnoreNulls {
		c.args, err = c.IgnoringNulls(c.args)
	}
	return c, err
}

func (c rowsCall) usesOuter() bool {
	return slices.ContainsFunc(c.args, func(arg function.Value) bool { return plan.UsesOuter(arg.Expr) }) ||
		slices.ContainsFunc(c.order, func(o function.Order) bool { return plan.UsesOuter(o.Key) })
}

func callAggregate(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	g := s.groups
	if g == nil {
		return function.Value{}, fmt.Errorf("%v: %w", e, errUngrouped)
	}
	rows, args := groupRows{grouping: g, only: g.only}, e.Args
	if last := len(args) - 1; call.Filtered && last >= 0 {
		condition, err := g.input.bindCondition(args[last])
		if g.input.inCondition = false; err != nil {
			return function.Value{}, err
		} else if condition.Positional() {
			return function.Value{}, errors.New("FILTER can't have a random number (INVALID_AGGREGATE_FILTER.NON_DETERMINISTIC)")
		} else if rows.only = condition; g.only != nil {
			rows.only = expr.Connect(expr.OpAnd, []*expr.Expr{g.only, condition})
		}
		args = args[:last]
	}
	c, err := g.input.bindRowsCall(call, args)
	if err != nil {
		return function.Value{}, err
	} else if rows.only != nil && plan.UsesOuter(rows.only) || c.usesOuter() {
		return function.Value{}, ast.Unsupportedf("a subquery's aggregate of an outer column, %v,", e)
	}
	for i, arg := range c.args {
		distinct := (call.Distinct || c.Distinct) && (i == 0 || arg.Op != expr.OpLiteral)
		if distinct || arg.Volatile() {
			c.args[i].Expr = g.input.column(rows.seen(arg.Expr), "")
		}
		if distinct {
			rows.distinct = append(rows.distinct, c.args[i].Expr)
		}
	}
	if call.Distinct && c.order != nil {
		c.order[0].Key = c.args[0].Expr
	}
	return c.CallOrdered(s.context(rows), c.args, c.order)
}

// groupRows is the function.Rows of one call.
type groupRows struct {
	*grouping
	distinct []*expr.Expr // which are null already in the rows that it must not see
	only     *expr.Expr   // the condition on those that it sees, if there is one
}

// seen is e in the rows that the call sees, and null in the others.
func (g groupRows) seen(e *expr.Expr) *expr.Expr {
	if g.only == nil {
		return e
	}
	return typed(expr.OpCase, e.Type, g.only, e, expr.Null(e.Type))
}

func (g groupRows) Basic(f operator.Func, arg *expr.Expr, _ *operator.WindowFrame) (*expr.Expr, error) {
	withoutNulls, seesNulls := map[operator.Func]operator.Func{operator.First: operator.FirstValue, operator.Last: operator.LastValue}[f]
	switch {
	case seesNulls && g.distinct != nil:
		return nil, ast.Unsupportedf("%s of distinct values", f)
	case seesNulls && g.grouping.only != nil: // as in Spark's pivot
		f = withoutNulls
	case seesNulls && g.only != nil: // A struct tells a null value from a row that isn't seen.
		boxed, err := expr.Struct([]string{"value"}, []*expr.Expr{arg})
		if err != nil {
			return nil, err
		}
		return g.input.mode().Call(expr.OpField, g.add(withoutNulls, g.seen(boxed), nil), expr.Text("value"))
	}
	if g.distinct == nil {
		arg = g.seen(arg)
	}
	if f == operator.Count && arg.IsConstant() {
		arg = nil
	}
	return g.add(f, arg, g.distinct), nil
}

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

// isPresent is the condition that a column is neither null nor NaN.
func isPresent(column *expr.Expr) *expr.Expr {
	present := typed(expr.OpNotNull, vector.Bool, column)
	if column.Type.Layout() == vector.LayoutFloats {
		return typed(expr.OpAnd, vector.Bool, present, typed(expr.OpNot, vector.Bool, typed("isnan", vector.Bool, column)))
	}
	return present
}

func dropNa(s *scope, op ast.DropNa) (relation, error) {
	conditions, err := s.chosenOrAll(op.Columns)
	for i, column := range conditions {
		conditions[i] = isPresent(column)
	}
	if op.AtLeast != nil {
		present := expr.Int(vector.Int64, 0)
		for _, condition := range conditions {
			present = typed("+", vector.Int64, present, typed(expr.OpCast, vector.Int64, condition))
		}
		conditions = []*expr.Expr{typed(expr.OpGreaterEqual, vector.Bool, present, expr.Int(vector.Int64, int64(*op.AtLeast)))}
	}
	return s.then(plan.Filter{Conditions: conditions}), err
}

// changeColumns puts a value in place of each chosen field, or of all, unless change returns none. It is told which of
// the chosen that is.
func (s *scope) changeColumns(chosen []*ast.Expr, change func(i int, f *field) (function.Value, error)) (relation, error) {
	targets := s.fields
	if len(chosen) > 0 {
		var err error
		if targets, err = s.bindFields(chosen); err != nil {
			return relation{}, err
		}
	}
	fields := slices.Clone(s.fields)
	for i, target := range targets {
		found := false
		for at, f := range s.fields {
			if f.identity() != target.identity() {
				continue
			}
			v, err := change(i, f)
			if found = true; err != nil {
				return relation{}, fmt.Errorf("the column %q: %w", f.name, err)
			} else if v.Expr != nil {
				fields[at] = newField(f.name, s.column(v.Expr, f.name), v.Nullable)
			}
		}
		if !found {
			return relation{}, ast.Unsupportedf("filling or replacing anything but a whole column").Instead("use withField")
		}
	}
	return s.finish().showing(fields), nil
}

func ofOneKind(a, b vector.Type) bool { return a.Kind == b.Kind || a.IsNumeric() && b.IsNumeric() }

func fillNa(s *scope, op ast.FillNa) (relation, error) {
	return s.changeColumns(op.Columns, func(i int, f *field) (none function.Value, _ error) {
		e, t := op.Value, f.column.Type
		if e == nil {
			e = op.Values[i]
		}
		filler, err := s.bind(e)
		if err != nil || op.Value != nil && !ofOneKind(t, filler.Type) {
			return none, err
		} else if filler, err = function.Cast(s.mode(), filler, t, false); err != nil {
			return none, err
		}
		// Spark makes a NaN null first, so that a column of floats is never taken to have a value.
		nullable := filler.Nullable && (f.nullable || t.Layout() == vector.LayoutFloats)
		return function.Value{Expr: typed(expr.OpCase, t, isPresent(f.column), f.column, filler.Expr), Nullable: nullable}, nil
	})
}

// replace takes all numbers for doubles, as Spark does.
func replace(s *scope, op ast.Replace) (relation, error) {
	var from, to []function.Value
	for i, e := range slices.Concat(op.From, op.To) {
		v, err := s.constant(e)
		if err == nil && v.Type.IsNumeric() {
			v, err = s.constant(ast.NewExpr(ast.Cast{To: vector.Double}, e))
		}
		if err != nil {
			return relation{}, err
		} else if i < len(op.From) {
			from = append(from, v)
		} else {
			to = append(to, v)
		}
	}
	return s.changeColumns(op.Columns, func(_ int, f *field) (none function.Value, _ error) {
		if len(from) == 0 || !ofOneKind(f.column.Type, from[0].Type) {
			return none, nil
		}
		args, nullable := []*expr.Expr{}, f.nullable
		for i, old := range from {
			isOld, err := s.mode().Call(expr.OpEqual, f.column, old.Expr)
			value, castErr := function.Cast(s.mode(), to[i], f.column.Type, false)
			if err = cmp.Or(err, castErr); err != nil {
				return none, err
			}
			args, nullable = append(args, isOld, value.Expr), nullable || value.Nullable
		}
		return function.Value{Expr: typed(expr.OpCase, f.column.Type, append(args, f.column)...), Nullable: nullable}, nil
	})
}

package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// pivot gives a cell that has no rows what Spark does, which has two plans. If all results are numbers or booleans, the
// cell is null; otherwise it is the aggregate of no rows, such as a count of 0 or an empty list.
func pivot(s *scope, op ast.Pivot) (relation, error) {
	if len(op.Values) == 0 {
		return relation{}, ast.Unsupportedf("a pivot without values").Instead("it needs the values to make columns of, so collect the distinct ones first")
	} else if op.Groups.Kind != ast.GroupBy {
		return relation{}, errors.New("a pivot can't follow a rollup, a cube or grouping sets")
	}
	if op.OtherKeys {
		op.Groups.Keys = []*ast.Expr{ast.NewExpr(ast.Star{}, s.columnsUsedBy(append([]*ast.Expr{op.Column}, op.Results...))...)}
	}
	for _, e := range op.Results {
		if e.Replace(blankAggregate).Any(isColumn) {
			return relation{}, fmt.Errorf("%v uses a column outside any aggregate function (MISSING_AGGREGATION)", e.Bare())
		}
	}
	keyed := op.Groups
	keyed.Keys = append(slices.Clip(keyed.Keys), op.Column)
	long, err := aggregate(s.viewing(s.relation), ast.Aggregate{Groups: keyed, Results: op.Results})
	if err != nil {
		return long, err
	}
	keys := len(long.fields) - len(op.Results) - 1
	results := long.fields[keys+1:]
	if slices.ContainsFunc(results, func(f *field) bool { return !f.column.Type.IsNumeric() && f.column.Type.Kind != vector.KindBool }) {
		return pivotByCondition(s, op)
	}
	// Each group has a row for each value, and those rows are gathered into one.
	out := s.viewing(relation{fields: long.fields[:keys]})
	out.groups = &grouping{input: s.viewing(long), keys: expr.Columns(columnsOf(out.fields)...)}
	return out.pivotCells(op, long.fields[keys].column, func(isValue *expr.Expr) ([]*field, error) {
		return changed(results, func(f *field) {
			t := f.column.Type
			f.column, f.nullable = out.groups.add(operator.Max, typed(expr.OpCase, t, isValue, f.column, expr.Null(t)), nil), true
		}), nil
	})
}

func blankAggregate(e *ast.Expr) *ast.Expr {
	if kindOf(e) == function.Aggregate {
		return ast.Null(vector.Null)
	}
	return nil
}

// columnsUsedBy names, once each, the columns in view that the expressions use.
func (s *scope) columnsUsedBy(exprs []*ast.Expr) (names []*ast.Expr) {
	seen := map[*field]bool{nil: true}
	for _, e := range exprs {
		e.Any(func(part *ast.Expr) bool {
			if c, ok := part.Op.(ast.Column); ok {
				c.Parts = c.Parts[:cmp.Or(s.holder(c), len(c.Parts))]
				if f, _ := s.find(c, false); !seen[f] {
					names, seen[f] = append(names, ast.NewExpr(c)), true
				}
			}
			return false
		})
	}
	return names
}

// pivotByCondition has each aggregate see nulls in place of the other values' rows.
func pivotByCondition(s *scope, op ast.Pivot) (relation, error) {
	out, err := s.group(op.Groups)
	if err != nil {
		return relation{}, err
	}
	column, err := s.bindColumns([]*ast.Expr{op.Column})
	if err != nil {
		return relation{}, err
	}
	return out.pivotCells(op, column[0], func(isValue *expr.Expr) ([]*field, error) {
		out.groups.only = isValue
		return out.bindFields(op.Results)
	})
}

// pivotCells finishes an aggregation with the results for each value, which are named after it.
func (s *scope) pivotCells(op ast.Pivot, column *expr.Expr, resultsIf func(isValue *expr.Expr) ([]*field, error)) (relation, error) {
	if err := checkComparable([]*expr.Expr{column}); err != nil {
		return relation{}, err
	}
	var cells []*field
	for _, e := range op.Values {
		v, err := s.constant(e)
		if err != nil {
			return relation{}, fmt.Errorf("a pivot's value: %w", err)
		}
		name := "null"
		if alias, ok := e.Op.(ast.Alias); ok {
			name = alias.Names[0]
		} else if v.IsConstant() {
			name = string((&vector.TextStyle{Null: "null", Zone: s.mode().Location()}).Append(nil, v.Value, 0))
		}
		value, err := s.mode().Cast(v.Expr, column.Type)
		if err != nil {
			return relation{}, err
		}
		results, err := resultsIf(typed(expr.OpSame, vector.Bool, column, value))
		if err != nil {
			return relation{}, err
		}
		for _, result := range results {
			if len(results) > 1 {
				cells = append(cells, result.renamed(name+"_"+result.name))
			} else {
				cells = append(cells, result.renamed(name))
			}
		}
	}
	return s.finishGroups(cells), nil
}

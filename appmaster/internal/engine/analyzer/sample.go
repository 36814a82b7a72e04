package analyzer

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// sample draws the numbers that Spark's sampler does, which are those of rand.
func sample(s *scope, op ast.Sample) (relation, error) {
	const rounding = 1e-6 // of a random split's weights
	if part := op.Fraction - op.From; !(part >= -rounding && part <= 1+rounding) {
		return relation{}, fmt.Errorf("the fraction must be from 0 to 1, not %v", part)
	}
	var order []plan.Order
	for _, column := range expr.Columns(columnsOf(s.fields)...) {
		if op.Sorted && expr.CheckOrdered(column.Type) == nil {
			order = append(order, plan.Order{Column: column})
		}
	}
	if order != nil {
		s.add(plan.Sort{Order: order, WithinPartitions: true})
	}
	return s.keepDrawn(op.Seed, expr.Float(op.From), expr.Float(op.Fraction))
}

// keepDrawn keeps the rows whose random number is from low up to high.
func (s *scope) keepDrawn(seed int64, low, high *expr.Expr) (relation, error) {
	v, err := s.bind(ast.NewCall("rand", ast.Int(vector.Int64, seed)))
	if err != nil {
		return relation{}, err
	}
	drawn := s.column(v.Expr, "")
	return s.then(plan.Filter{Conditions: []*expr.Expr{typed(expr.OpGreaterEqual, vector.Bool, drawn, low), typed(expr.OpLess, vector.Bool, drawn, high)}}), nil
}

func sampleBy(s *scope, op ast.SampleBy) (relation, error) {
	columns, err := s.bindColumns([]*ast.Expr{op.Column})
	if err != nil {
		return relation{}, err
	}
	fraction := expr.Float(0)
	for i, e := range op.Strata {
		stratum, err := s.constant(e)
		if err != nil {
			return relation{}, err
		} else if !(op.Fractions[i] >= 0 && op.Fractions[i] <= 1) {
			return relation{}, fmt.Errorf("the fraction must be from 0 to 1, not %v", op.Fractions[i])
		} else if stratum.IsConstant() && !ofOneKind(stratum.Type, columns[0].Type) {
			continue // which equals no value
		}
		same, err := s.mode().Call(expr.OpSame, columns[0], stratum.Expr)
		if err != nil {
			return relation{}, err
		}
		fraction = typed(expr.OpCase, vector.Double, same, expr.Float(op.Fractions[i]), fraction)
	}
	return s.keepDrawn(op.Seed, expr.Float(0), fraction)
}

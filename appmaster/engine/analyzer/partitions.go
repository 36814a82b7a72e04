package analyzer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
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

func repartition(s *scope, op ast.Repartition) (_ relation, err error) {
	var shuffle plan.Repartition
	if op.ByRange {
		shuffle.Order, err = s.bindOrder(op.Keys)
	} else {
		shuffle.Keys, err = s.bindColumns(op.Keys)
	}
	if !op.AnyNumber {
		shuffle.Partitions, err = op.Partitions, cmp.Or(err, ast.CheckPartitions(op.Partitions))
	}
	if shuffle.Partitions == 0 && len(op.Keys) == 0 { // which leaves nothing to do
		return s.finish(), err
	}
	return s.then(shuffle), err
}

func coalesce(s *scope, op ast.Coalesce) (relation, error) {
	return s.then(plan.Coalesce(op)), ast.CheckPartitions(op.Partitions)
}

// joinHints has Spark's names for the ways to join. There is one way to broadcast here, and one to shuffle.
var joinHints = map[string]plan.Hint{
	"broadcast": {Broadcast: true}, "broadcastjoin": {Broadcast: true}, "mapjoin": {Broadcast: true},
	"merge": {}, "shuffle_merge": {}, "mergejoin": {}, "shuffle_hash": {}, "shuffle_replicate_nl": {},
}

// namedHint is a join's hint for the relation that has some alias.
type namedHint struct {
	relation []string
	hint     plan.Hint
}

func namedHints(op ast.Hint) (hints []namedHint) {
	hint, isJoin := joinHints[strings.ToLower(op.Name)]
	for _, arg := range op.Args {
		if c, ok := asName(arg).Op.(ast.Column); ok && isJoin {
			hints = append(hints, namedHint{c.Parts, hint})
		}
	}
	return hints
}

// asName reads a hint's string as a name.
func asName(arg *ast.Expr) *ast.Expr {
	if c, ok := arg.Op.(ast.Literal); ok && c.Value.Type.Kind == vector.KindString && !c.Value.IsNull(0) {
		return ast.ParseName(c.Value.StringAt(0), nil)
	}
	return arg
}

// hint leaves a join's hint that names relations to qualify, and as Spark does ignores one that it doesn't know.
func hint(s *scope, op ast.Hint) (relation, error) {
	name := strings.ToLower(op.Name)
	if join, ok := joinHints[name]; ok && len(op.Args) == 0 {
		return s.then(join), nil
	} else if ok && len(namedHints(op)) < len(op.Args) {
		return relation{}, fmt.Errorf("the hint %s takes names of relations", op.Name)
	} else if !slices.Contains([]string{"coalesce", "repartition", "repartition_by_range", "rebalance"}, name) {
		return s.finish(), nil
	}
	shuffle := ast.Repartition{AnyNumber: true, ByRange: name == "repartition_by_range"}
	for i, arg := range op.Args {
		if c, ok := arg.Op.(ast.Literal); ok && i == 0 && c.Value.Type.IsInteger() && !c.Value.IsNull(0) {
			shuffle.Partitions, shuffle.AnyNumber = int(c.Value.Ints[0]), false
		} else if arg = asName(arg); isColumn(arg) && name != "coalesce" {
			shuffle.Keys = append(shuffle.Keys, arg)
		} else {
			return relation{}, fmt.Errorf("the hint %s can't take %v", op.Name, arg)
		}
	}
	if name == "coalesce" {
		return coalesce(s, ast.Coalesce{Partitions: shuffle.Partitions})
	}
	shuffle.AnyNumber = shuffle.AnyNumber || name == "rebalance"
	return repartition(s, shuffle)
}

package function

import (
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// Order is a key of SQL's WITHIN GROUP.
type Order struct {
	Key                   *expr.Expr
	Descending, NullsLast bool
}

type orderedRows struct {
	Rows
	order []Order
}

// ordered has the functions that take WITHIN GROUP.
var ordered = map[*Function]bool{}

// CallOrdered is Call for an aggregate with WITHIN GROUP.
func (f *Function) CallOrdered(c Context, args []Value, order []Order) (Value, error) {
	if len(order) > 0 && !ordered[f] {
		return Value{}, errors.New("the function takes no WITHIN GROUP (INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX)")
	} else if len(order) > 0 {
		c.Rows = orderedRows{c.Rows, order}
	}
	return f.Call(c, args)
}

// TakesWholeWindow reports whether Spark refuses f, with that WITHIN GROUP, over a window that has an order or a frame.
func (f *Function) TakesWholeWindow(order []Order) bool {
	return f == registry["median"] || len(order) > 0 && f != registry["mode"]
}

func (b *builder) order() []Order {
	rows, _ := b.Rows.(orderedRows)
	return rows.order
}

// soleKey is for a function whose values come from its WITHIN GROUP.
func (b *builder) soleKey() Order {
	if len(b.order()) != 1 {
		return Order{Key: b.failf("it needs WITHIN GROUP (ORDER BY …) with one key (INVALID_WITHIN_GROUP_EXPRESSION)")}
	}
	return b.order()[0]
}

func init() {
	aggregate("percentile", arity{2, 3}, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 3 && !(args[2].IsConstant() && args[2].Type.IsInteger() && args[2].Value.Ints[0] == 1) {
			return b.check(nil, ast.Unsupportedf("percentile with frequencies"))
		}
		return b.percentile(Order{Key: args[0]}, args[1], false)
	})
	aggregate("median", one, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.percentile(Order{Key: args[0]}, expr.Float(0.5), false)
	})
	aggregate("approx_percentile", arity{2, 3}, always, approxPercentile)
	aggregate("percentile_cont", one, always, func(b *builder, args []*expr.Expr) *expr.Expr { return b.percentile(b.soleKey(), args[0], false) })
	aggregate("percentile_disc", one, always, func(b *builder, args []*expr.Expr) *expr.Expr { return b.percentile(b.soleKey(), args[0], true) })
	aggregate("mode", arity{0, 2}, always, mode)
	aggregate("listagg", arity{1, 2}, always, listagg)
	for _, name := range []string{"percentile_cont", "percentile_disc", "mode", "listagg"} {
		ordered[registry[name]] = true
	}

	alias("approx_percentile", "percentile_approx")
	alias("listagg", "string_agg")
	titledAs("percentile", "percentile", 2, "1")
	titledAs("approx_percentile", "approx_percentile", 2, "10000")
	titledAs("percentile_approx", "percentile_approx", 2, "10000")
	titledAs("listagg", "listagg", 1, "NULL")
	titledAs("string_agg", "string_agg", 1, "NULL")
	titled("mode", func(args []string) string {
		if len(args) == 2 && args[1] == "true" {
			return "mode() WITHIN GROUP (ORDER BY " + args[0] + " DESC)"
		}
		return bracketed("mode", args[:min(len(args), 1)])
	})
}

// atFractions gives find the values as doubles and a list of fractions, and returns what it finds as values of type t: a
// list if there is a list of fractions.
func (b *builder) atFractions(values, fractions *expr.Expr, t vector.Type, find func(values, fractions *expr.Expr) *expr.Expr) *expr.Expr {
	list := fractions
	if !isList(fractions) {
		list = b.call("array", fractions)
	}
	if list = b.coerce(list, vector.List(vector.Double)); !list.IsConstant() || list.Value.Elems.HasNulls() ||
		slices.ContainsFunc(list.Value.Elems.Floats, func(x float64) bool { return !(x >= 0 && x <= 1) }) {
		return b.failf("a percentile's fraction must be a constant from 0 to 1, not %v (DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE)", fractions)
	}
	back := func(x, _ *expr.Expr) *expr.Expr { return b.cast(x, t) }
	if isTime(values) || values.Type.IsInterval() {
		values, back = expr.Counted(values, vector.Double), func(x, _ *expr.Expr) *expr.Expr { return expr.Counted(x, t) }
	} else if t.IsInteger() { // of which the greatest is less than its double
		back = func(x, _ *expr.Expr) *expr.Expr { return expr.Counted(x, t) }
	}
	found := find(b.coerce(values, vector.Double), list)
	if isList(fractions) {
		return b.transform(found, back)
	}
	return back(b.call(expr.OpGet, found, integer(0)), nil)
}

func (b *builder) percentile(of Order, fractions *expr.Expr, discrete bool) *expr.Expr {
	t := vector.Double
	if of.Key.Type.IsInterval() {
		t = of.Key.Type.Widest()
	} else if isTime(of.Key) {
		return b.mismatch(of.Key, "a number or an interval")
	}
	return b.atFractions(of.Key, fractions, t, func(values, fractions *expr.Expr) *expr.Expr {
		return b.call(expr.OpPercentiles, b.of(operator.CollectList, values), fractions, truth(of.Descending), truth(discrete))
	})
}

func approxPercentile(b *builder, args []*expr.Expr) *expr.Expr {
	accuracy, t := b.constant(append(args, integer(10000))[2], vector.Int64), args[0].Type
	if accuracy < 1 || accuracy > math.MaxInt32 {
		return b.failf("the accuracy must be from 1 to %d, not %d (DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE)", math.MaxInt32, accuracy)
	} else if t.Kind == vector.KindString || t.Kind == vector.KindNull {
		t = vector.Double
	}
	relativeError := 1 / float64(accuracy)
	return b.atFractions(args[0], args[1], t, func(values, fractions *expr.Expr) *expr.Expr {
		return b.call(expr.OpQuantiles, b.of(operator.QuantileSketch(relativeError), values), fractions, expr.Float(relativeError))
	})
}

// mode settles a tie for the least value, or for the first in its WITHIN GROUP.
func mode(b *builder, args []*expr.Expr) *expr.Expr {
	var of Order
	if len(args) == 0 {
		of = b.soleKey()
	} else if of.Key = args[0]; len(b.order()) > 0 {
		return b.failf("mode takes either arguments or WITHIN GROUP (INVALID_WITHIN_GROUP_EXPRESSION.WRONG_NUM_ORDERINGS)")
	} else if len(args) == 2 && (!args[1].IsConstant() || args[1].Type.Kind != vector.KindBool) {
		return b.mismatch(args[1], "a constant boolean")
	}
	if of.Key.Type.Has(vector.KindMap) {
		return b.check(nil, ast.Unsupportedf("mode of maps"))
	}
	return b.call(expr.OpMostFrequent, b.call("sort_array", b.of(operator.CollectList, of.Key), truth(!of.Descending)))
}

func listagg(b *builder, args []*expr.Expr) *expr.Expr {
	t := vector.String
	if args[0].Type.Kind == vector.KindBinary {
		t = vector.Binary
	}
	delimiter := append(args, null)[1]
	if delimiter.Op != expr.OpLiteral || delimiter.Type.Kind != vector.KindNull && (delimiter.Type.Kind == vector.KindBinary) != (t == vector.Binary) {
		return b.mismatch(delimiter, "a constant "+t.String())
	}
	list := b.sortedValues(b.coerce(args[0], vector.String))
	joined := b.call("concat_ws", b.call(expr.OpCoalesce, b.coerce(delimiter, vector.String), expr.Text("")), list)
	return b.choose(b.call(expr.OpGreater, b.call(expr.OpSize, list), integer(0)), b.cast(joined, t), null)
}

// sortedValues is collect_list in the order of WITHIN GROUP.
func (b *builder) sortedValues(value *expr.Expr) *expr.Expr {
	order := b.order()
	if len(order) == 0 {
		return b.of(operator.CollectList, value)
	}
	names, fields := []string{"value"}, []*expr.Expr{value}
	for i, o := range order {
		names, fields = append(names, strconv.Itoa(i)), append(fields, o.Key)
	}
	rows := b.of(operator.CollectList, b.unlessNull(value, b.structOf(names, fields...)))
	sorted := b.check(expr.SortBy(rows, func(first, second *expr.Expr) *expr.Expr {
		sign := func(positive bool) *expr.Expr { return integer(int64(2*vector.Bit(positive) - 1)) }
		result := integer(0)
		for i, o := range slices.Backward(order) {
			x, y := b.field(first, names[i+1]), b.field(second, names[i+1])
			result = b.call(expr.OpCase, b.call(expr.OpSame, x, y), result, b.call(expr.OpIsNull, x), sign(o.NullsLast),
				b.call(expr.OpIsNull, y), sign(!o.NullsLast), b.call(expr.OpLess, x, y), sign(o.Descending), sign(!o.Descending))
		}
		return result
	}))
	return b.item(sorted, expr.Text("value"))
}

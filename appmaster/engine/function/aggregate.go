package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func aggregate(name string, takes arity, nulls nulls, build formula) {
	register(name, Function{Kind: Aggregate, takes: takes, nulls: nulls, build: build})
}

func init() {
	aggregate("count", arity{1, many}, never, count)
	aggregate("count_if", one, never, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.of(operator.Count, b.choose(args[0], integer(1), null))
	})
	aggregate("sum", one, always, sum)
	aggregate("avg", one, always, avg)
	aggregate("min", one, always, comparing(operator.Min))
	aggregate("max", one, always, comparing(operator.Max))
	aggregate("first", arity{1, 2}, always, outermost(operator.First, operator.FirstValue))
	aggregate("last", arity{1, 2}, always, outermost(operator.Last, operator.LastValue))
	aggregate("collect_list", one, never, just(operator.CollectList))
	register("collect_set", Function{Kind: Aggregate, Distinct: true, takes: one, nulls: never, build: comparing(operator.CollectList)})
	aggregate("stddev", one, always, spread(expr.OpDeviation, 1))
	aggregate("stddev_pop", one, always, spread(expr.OpDeviation, 0))
	aggregate("var_samp", one, always, spread(expr.OpVariance, 1))
	aggregate("var_pop", one, always, spread(expr.OpVariance, 0))
	aggregate("percentile", two, always, percentile)
	aggregate("median", one, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return percentile(b, append(args, expr.Float(0.5)))
	})
	groupingID := func(b *builder, keys []*expr.Expr) *expr.Expr { return b.check(b.Rows.GroupingID(keys)) }
	aggregate("grouping_id", arity{0, many}, never, groupingID)
	aggregate("grouping", one, never, func(b *builder, args []*expr.Expr) *expr.Expr { return b.cast(groupingID(b, args), vector.Int8) })
}

func just(f operator.Func) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr { return b.of(f, args[0]) }
}

// comparing is just for a function that compares its values.
func comparing(f operator.Func) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.of(f, b.check(args[0], expr.CheckOrdered(args[0].Type)))
	}
}

// count counts the rows in which no argument is null.
func count(b *builder, args []*expr.Expr) *expr.Expr {
	counted := args[0]
	for _, other := range args[1:] {
		counted = b.choose(b.call(expr.OpNotNull, other), counted, null)
	}
	return b.of(operator.Count, counted)
}

// outermost is first or last, whose second argument says whether to skip nulls.
func outermost(withNulls, without operator.Func) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 2 && b.constant(args[1], vector.Bool) == 1 {
			return b.of(without, args[0])
		}
		return b.of(withNulls, args[0])
	}
}

func (b *builder) numeric(arg *expr.Expr) *expr.Expr {
	if isExact(arg.Type) || arg.Type.IsInterval() {
		return arg
	}
	return b.coerce(arg, vector.Double)
}

func widened(t vector.Type, digits, scale int) vector.Type {
	return vector.Decimal(min(t.Precision+digits, vector.MaxPrecision), min(t.Scale+scale, vector.MaxPrecision))
}

func sum(b *builder, args []*expr.Expr) *expr.Expr {
	arg := b.numeric(args[0])
	switch total := b.of(operator.Sum, arg); {
	case arg.Type.IsInteger():
		return b.mode().Narrow(total, vector.Int64)
	case arg.Type.Kind == vector.KindDecimal:
		return b.mode().Narrow(total, widened(arg.Type, 10, 0))
	case arg.Type.IsInterval():
		return b.mode().Narrow(total, arg.Type)
	default:
		return total
	}
}

func avg(b *builder, args []*expr.Expr) *expr.Expr {
	arg := b.numeric(args[0])
	total, count := b.of(operator.Sum, arg), b.of(operator.Count, arg)
	if arg.Type.Kind == vector.KindDecimal {
		if sumType := widened(arg.Type, 10, 0); sumType.Precision == vector.MaxPrecision {
			total = b.mode().Narrow(total, sumType)
		}
		return b.mode().Quotient(total, count, widened(arg.Type, 4, 4))
	} else if arg.Type.IsInterval() {
		return b.mode().Quotient(total, count, arg.Type.Widest())
	}
	return b.call("/", b.cast(total, vector.Double), count)
}

func spread(kernel string, lost float64) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call(kernel, b.of(operator.Moments, b.coerce(args[0], vector.Double)), expr.Float(lost))
	}
}

func percentile(b *builder, args []*expr.Expr) *expr.Expr {
	fraction := b.coerce(args[1], vector.Double)
	if !fraction.IsConstant() || !(fraction.Value.Floats[0] >= 0 && fraction.Value.Floats[0] <= 1) {
		return b.failf("a percentile's fraction must be a constant from 0 to 1, not %v", args[1])
	}
	return b.call("percentile", b.of(operator.CollectList, b.coerce(args[0], vector.Double)), fraction)
}

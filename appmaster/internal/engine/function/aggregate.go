package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

func aggregate(name string, takes arity, nulls nulls, build formula) {
	register(name, Function{Kind: Aggregate, takes: takes, nulls: nulls, build: build})
}

func init() {
	aggregate("count", arity{1, many}, never, count)
	aggregate("count_if", one, never, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.of(operator.Count, b.choose(args[0], integer(1), null))
	})
	aggregate("sum", one, always, summing(false, sum))
	aggregate("avg", one, always, summing(false, avg))
	aggregate("try_sum", one, always, summing(true, sum))
	aggregate("try_avg", one, always, summing(true, avg))
	aggregate("product", one, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.of(operator.Product, b.coerce(args[0], vector.Double))
	})
	aggregate("min", one, always, comparing(operator.Min))
	aggregate("max", one, always, comparing(operator.Max))
	aggregate("min_by", two, always, pickedBy(operator.MinBy))
	aggregate("max_by", two, always, pickedBy(operator.MaxBy))
	aggregate("first", arity{1, 2}, always, outermost(operator.First, operator.FirstValue))
	aggregate("last", arity{1, 2}, always, outermost(operator.Last, operator.LastValue))
	aggregate("collect_list", one, never, just(operator.CollectList))
	register("collect_set", Function{Kind: Aggregate, Distinct: true, takes: one, nulls: never, build: collectSet})
	for name, f := range map[string]operator.Func{"bool_and": operator.Min, "bool_or": operator.Max} {
		aggregate(name, one, always, func(b *builder, args []*expr.Expr) *expr.Expr { return b.of(f, b.coerce(args[0], vector.Bool)) })
	}
	for _, f := range []operator.Func{operator.BitAnd, operator.BitOr, operator.BitXor} {
		aggregate(string(f), one, always, func(b *builder, args []*expr.Expr) *expr.Expr {
			if args[0].Type.Kind == vector.KindNull {
				args[0] = b.cast(args[0], vector.Int32)
			} else if !args[0].Type.IsInteger() {
				return b.mismatch(args[0], "an integer")
			}
			return b.of(f, args[0])
		})
	}
	groupingID := func(b *builder, keys []*expr.Expr) *expr.Expr { return b.check(b.Rows.GroupingID(keys)) }
	aggregate("grouping_id", arity{0, many}, never, groupingID)
	aggregate("grouping", one, never, func(b *builder, args []*expr.Expr) *expr.Expr { return b.cast(groupingID(b, args), vector.Int8) })

	alias("avg", "mean")
	alias("first", "first_value", "any_value")
	alias("last", "last_value")
	alias("collect_list", "array_agg")
	alias("bool_and", "every")
	alias("bool_or", "any", "some")
	titledAs("array_agg", "collect_list", 0)
	for _, name := range []string{"first", "first_value", "any_value", "last", "last_value", "approx_count_distinct"} {
		titled(name, func(args []string) string { return bracketed(name, args[:min(len(args), 1)]) })
	}
}

func (b *builder) mismatch(arg *expr.Expr, wanted string) *expr.Expr {
	return b.failf("%v has type %v where %s is needed (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)", arg, arg.Type, wanted)
}

// collectSet is given each value once, except over a window.
func collectSet(b *builder, args []*expr.Expr) *expr.Expr {
	list := comparing(operator.CollectList)(b, args)
	if _, ok := b.Rows.(Windowed); ok {
		list = b.call("array_distinct", list)
	}
	if expr.HasSetOrder(args[0].Type) {
		return b.call(expr.OpInSetOrder, list)
	}
	return list
}

// pickedBy gives the first argument of the row whose second is the least or the greatest.
func pickedBy(f operator.Func) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		key := b.check(args[1], expr.CheckOrdered(args[1].Type))
		return b.field(b.of(f, b.unlessNull(key, b.structOf(entryNames, key, args[0]))), "value")
	}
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

func widened(t vector.Type, digits, scale int) vector.Type {
	return vector.Decimal(min(t.Precision+digits, vector.MaxPrecision), min(t.Scale+scale, vector.MaxPrecision))
}

// summing makes sum or avg of a number or an interval. With try, a total that overflows is null.
func summing(try bool, finish func(b *builder, m expr.Mode, arg, total *expr.Expr) *expr.Expr) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		arg, m := args[0], b.mode()
		if arg.Type.Kind == vector.KindTimestamp {
			arg = b.cast(arg, vector.Double)
		} else if !isExact(arg.Type) && !arg.Type.IsInterval() {
			arg = b.coerce(arg, vector.Double)
		}
		total := b.of(operator.Sum, arg)
		if m.Legacy = m.Legacy || try; try && arg.Type.IsInterval() {
			bits := map[vector.Kind]vector.Type{vector.KindYearMonth: vector.Int32, vector.KindDayTime: vector.Int64}[arg.Type.Kind]
			total = b.unlessNull(b.check(m.TryCast(total, bits)), total)
		}
		result := finish(b, m, arg, total)
		if try && result.Type.IsInteger() {
			return b.check(m.TryCast(total, result.Type))
		}
		return result
	}
}

func sum(_ *builder, m expr.Mode, arg, total *expr.Expr) *expr.Expr {
	switch {
	case arg.Type.IsInteger():
		return m.Narrow(total, vector.Int64)
	case arg.Type.Kind == vector.KindDecimal:
		return m.Narrow(total, widened(arg.Type, 10, 0))
	case arg.Type.IsInterval():
		return m.Narrow(total, arg.Type)
	}
	return total
}

func avg(b *builder, m expr.Mode, arg, total *expr.Expr) *expr.Expr {
	count := b.of(operator.Count, arg)
	if arg.Type.Kind == vector.KindDecimal {
		if sumType := widened(arg.Type, 10, 0); sumType.Precision == vector.MaxPrecision {
			total = m.Narrow(total, sumType)
		}
		return m.Quotient(total, count, widened(arg.Type, 4, 4))
	} else if arg.Type.IsInterval() {
		return m.Quotient(m.Narrow(total, arg.Type), count, arg.Type.Widest())
	}
	return b.call("/", b.cast(total, vector.Double), count)
}

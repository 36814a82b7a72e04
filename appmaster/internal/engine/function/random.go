package function

import (
	"cmp"
	"math/rand/v2"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// What depends on a row's place.
func init() {
	kernels(none, never, expr.OpPartition)
	titledInCapitals(expr.OpPartition)
	scalar("monotonically_increasing_id", none, never, func(b *builder, _ []*expr.Expr) *expr.Expr {
		return b.call("monotonically_increasing_id", b.call(expr.OpPartition))
	})
	for _, name := range []string{"rand", "randn", "uuid"} {
		scalar(name, arity{0, 1}, never, func(b *builder, args []*expr.Expr) *expr.Expr { return b.draw(name, args) })
	}
	alias("rand", "random")
	titledAs("random", "rand", 0)
	titled("uuid", func([]string) string { return "uuid()" })
	scalar("uniform", arity{2, 3}, never, uniform)
	scalar("randstr", arity{1, 2}, never, func(b *builder, args []*expr.Expr) *expr.Expr {
		length := b.call(expr.OpCoalesce, b.literal(b.coerce(args[0], vector.Int32)), integer(0))
		if length.IsConstant() && length.Value.Ints[0] < 0 {
			return b.failf("the length can't be %v (INVALID_PARAMETER_VALUE.LENGTH)", length)
		}
		return b.draw("randstr", args[1:], length)
	})
}

// draw calls a kernel with a seed, the partition and any more arguments. A seed that isn't given is drawn now, so that a
// task that runs again gets the same numbers.
func (b *builder) draw(kernel string, given []*expr.Expr, more ...*expr.Expr) *expr.Expr {
	seed := cmp.Or(b.Seed, rand.Int64())
	if len(given) > 0 {
		if b.literal(b.expect(given[0], vector.KindInt32, vector.KindInt64)).IsConstant() {
			seed = given[0].Value.Ints[0]
		} else if kernel != "uuid" {
			seed = 0
		}
	}
	return b.call(kernel, append([]*expr.Expr{expr.Int(vector.Int64, seed), b.call(expr.OpPartition)}, more...)...)
}

func uniform(b *builder, args []*expr.Expr) *expr.Expr {
	low, high := b.numeric(b.literal(args[0])), b.numeric(b.literal(args[1]))
	t := high.Type
	switch a := low.Type; {
	case a.Kind == vector.KindDecimal && t.Kind == vector.KindDecimal:
		if expr.IsSafeCast(t, a) {
			t = a
		}
	case t.Kind == vector.KindDecimal && !a.IsInteger(), a.Kind > t.Kind && (a.Kind != vector.KindDecimal || t.IsInteger()):
		t = a
	}
	low, high = b.cast(low, vector.Double), b.cast(high, vector.Double)
	return b.cast(b.call("+", low, b.call("*", b.call("-", high, low), b.draw("rand", args[2:]))), t)
}

// numeric is for an argument that must be a number of any type.
func (b *builder) numeric(e *expr.Expr) *expr.Expr {
	if e = b.expect(e, append(integers, vector.KindFloat, vector.KindDouble, vector.KindDecimal)...); e.Type.IsNumeric() {
		return e
	}
	return expr.Null(vector.Double)
}

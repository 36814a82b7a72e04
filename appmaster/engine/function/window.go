package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func window(name string, takes arity, nulls nulls, build formula) {
	register(name, Function{Kind: Window, takes: takes, nulls: nulls, build: build})
}

func init() {
	for _, f := range []operator.Func{operator.RowNumber, operator.Rank, operator.DenseRank} {
		window(string(f), none, never, func(b *builder, _ []*expr.Expr) *expr.Expr { return b.place(f) })
	}
	window("percent_rank", none, never, func(b *builder, _ []*expr.Expr) *expr.Expr {
		before := b.call("-", b.place(operator.Rank), integer(1))
		return b.choose(b.call(expr.OpEqual, before, integer(0)), expr.Float(0), b.call("/", before, b.call("-", b.partitionRows(), integer(1))))
	})
	window("cume_dist", none, never, func(b *builder, _ []*expr.Expr) *expr.Expr {
		return b.call("/", b.over(operator.Count, integer(1), operator.Frame{From: -operator.Unbounded, Range: true}), b.partitionRows())
	})
	window("ntile", one, never, ntile)
	ifNoDefault := func(args []Value) bool { return len(args) < 3 || ifAny(args) }
	window("lag", arity{1, 3}, ifNoDefault, shifted(-1))
	window("lead", arity{1, 3}, ifNoDefault, shifted(1))
}

// over is a basic function with a frame of its own.
func (b *builder) over(f operator.Func, arg *expr.Expr, frame operator.Frame) *expr.Expr {
	return b.check(b.Rows.Basic(f, arg, &frame))
}

func (b *builder) place(f operator.Func) *expr.Expr { return b.over(f, integer(1), operator.Frame{}) }

func (b *builder) partitionRows() *expr.Expr {
	return b.over(operator.Count, integer(1), operator.Frame{From: -operator.Unbounded, To: operator.Unbounded})
}

func ntile(b *builder, args []*expr.Expr) *expr.Expr {
	n := b.constant(args[0], vector.Int64)
	if n < 1 {
		return b.failf("the number of tiles can't be %d", n)
	}
	quotient := func(x, y *expr.Expr) *expr.Expr {
		return b.cast(b.call("/", b.call("-", x, b.call("%", x, y)), y), vector.Int32)
	}
	row, rows, tiles := b.call("-", b.place(operator.RowNumber), integer(1)), b.partitionRows(), expr.Int(vector.Int64, n)
	size, longer := quotient(rows, tiles), b.call("%", rows, tiles)
	longSize := b.call("+", size, integer(1))
	tile := b.choose(b.call(expr.OpLess, row, b.call("*", longer, longSize)), quotient(row, longSize), quotient(b.call("-", row, longer), size))
	return b.call("+", tile, integer(1))
}

func shifted(direction int64) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		frame := operator.Frame{From: direction}
		if len(args) > 1 {
			frame.From *= b.constant(args[1], vector.Int32)
		}
		value := b.over(operator.Offset, args[0], frame)
		if len(args) < 3 {
			return value
		}
		return b.choose(b.call(expr.OpIsNull, b.over(operator.Offset, integer(1), frame)), args[2], value)
	}
}

package function

import (
	"errors"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// Windowed is the Rows of a window.
type Windowed interface {
	// FromStart reports whether each frame starts with its partition.
	FromStart() bool
}

var wholePartition = operator.WindowFrame{From: -operator.Unbounded, To: operator.Unbounded}

// skipsNulls has, for each function that takes IGNORE NULLS, the defaults of its arguments after the first. A last one
// says whether to.
var skipsNulls = map[string][]*expr.Expr{"first": {}, "last": {}, "lag": {integer(1), null}, "lead": {integer(1), null}, "nth_value": {null}}

// IgnoringNulls returns the arguments that mean f(args) IGNORE NULLS.
func (f *Function) IgnoringNulls(args []Value) ([]Value, error) {
	for name, defaults := range skipsNulls {
		if registry[name] == f {
			args = slices.Clone(args[:min(len(args), 1+len(defaults))])
			for _, def := range defaults[len(args)-1:] {
				args = append(args, Value{def, !def.IsConstant()})
			}
			return append(args, Value{Expr: truth(true)}), nil
		}
	}
	return nil, errors.New("the function takes no IGNORE NULLS (INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX)")
}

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
		return b.call("/", b.over(operator.Count, integer(1), operator.WindowFrame{From: -operator.Unbounded, Range: true}), b.partitionRows())
	})
	window("ntile", one, never, ntile)
	ifNoDefault := func(args []Value) bool { return len(args) < 3 || ifAny(args) }
	window("lag", arity{1, 4}, ifNoDefault, shifted(-1))
	window("lead", arity{1, 4}, ifNoDefault, shifted(1))
	window("nth_value", arity{2, 3}, always, nthValue)

	for _, name := range []string{"rank", "dense_rank", "percent_rank"} {
		titledAs(name, strings.ToUpper(name), 0)
	}
	for _, name := range []string{"lag", "lead"} {
		titled(name, func(args []string) string {
			return bracketed(name, slices.Concat(args, []string{"", "1", "NULL"}[min(len(args), 3):])[:3])
		})
	}
	titled("nth_value", func(args []string) string {
		if len(args) == 3 && args[2] == "true" {
			return bracketed("nth_value", args[:2]) + " ignore nulls"
		}
		return bracketed("nth_value", args[:min(len(args), 2)])
	})
}

// over is a basic function with a frame of its own.
func (b *builder) over(f operator.Func, arg *expr.Expr, frame operator.WindowFrame) *expr.Expr {
	return b.check(b.Rows.Basic(f, arg, &frame))
}

func (b *builder) place(f operator.Func) *expr.Expr {
	return b.over(f, integer(1), operator.WindowFrame{})
}

func (b *builder) partitionRows() *expr.Expr {
	return b.over(operator.Count, integer(1), wholePartition)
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

// shifted is lag or lead, whose arguments are a value, an offset, a default, and whether to skip nulls.
func shifted(direction int64) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		offset, otherwise := direction, null
		if len(args) > 1 {
			offset *= b.constant(args[1], vector.Int32)
		}
		if len(args) > 2 {
			otherwise = b.cast(args[2], args[0].Type)
		}
		if len(args) > 3 && b.constant(args[3], vector.Bool) == 1 && offset != 0 {
			return b.call(expr.OpCoalesce, b.shiftedPastNulls(args[0], offset), otherwise)
		}
		value := b.over(operator.Offset, args[0], operator.WindowFrame{From: offset})
		if otherwise.Op == expr.OpLiteral && !otherwise.IsConstant() {
			return value
		}
		return b.choose(b.call(expr.OpIsNull, b.over(operator.Offset, integer(1), operator.WindowFrame{From: offset})), otherwise, value)
	}
}

func (b *builder) shiftedPastNulls(value *expr.Expr, offset int64) *expr.Expr {
	before := operator.WindowFrame{From: -operator.Unbounded, To: int64(-vector.Bit(offset < 0))}
	switch offset {
	case -1:
		return b.over(operator.LastValue, value, before)
	case 1:
		return b.over(operator.FirstValue, value, operator.WindowFrame{From: 1, To: operator.Unbounded})
	}
	index := b.call("+", b.over(operator.Count, value, before), integer(offset-int64(vector.Bit(offset > 0))))
	return b.call(expr.OpGet, b.over(operator.CollectList, value, wholePartition), b.cast(index, vector.Int32))
}

// nthValue takes a value, a place in the frame from 1, and whether to skip nulls.
func nthValue(b *builder, args []*expr.Expr) *expr.Expr {
	n, boxed := b.constant(args[1], vector.Int32), b.structOf(entryNames[1:], args[0]) // so that a null counts as a value
	if n < 1 {
		return b.failf("nth_value's place must be 1 or more, not %d (DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE)", n)
	} else if len(args) > 2 && b.constant(args[2], vector.Bool) == 1 {
		boxed = b.unlessNull(args[0], boxed)
	}
	if !b.Rows.(Windowed).FromStart() {
		return b.field(b.call(expr.OpGet, b.of(operator.CollectList, boxed), integer(n-1)), "value")
	}
	// Such frames grow with the partition, and a list for each would cost its square.
	place := b.over(operator.Count, boxed, operator.WindowFrame{From: -operator.Unbounded})
	return b.field(b.of(operator.FirstValue, b.choose(b.call(expr.OpEqual, place, integer(n)), boxed, null)), "value")
}

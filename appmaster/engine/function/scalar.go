package function

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// kernels registers the functions that are just the kernel of their name.
func kernels(takes arity, nulls nulls, names ...string) {
	for _, name := range names {
		scalar(name, takes, nulls, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(name, args...) })
	}
}

func scalar(name string, takes arity, nulls nulls, build formula) {
	register(name, Function{Kind: Scalar, takes: takes, nulls: nulls, build: build})
}

var (
	none  = arity{0, 0}
	one   = arity{1, 1}
	two   = arity{2, 2}
	three = arity{3, 3}
)

// Logic and comparisons.
func init() {
	kernels(one, ifAny, expr.OpNot)
	kernels(one, never, expr.OpIsNull, expr.OpNotNull, "isnan")
	kernels(two, ifAny, expr.OpAnd, expr.OpOr, expr.OpEqual, expr.OpNotEqual, expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual)
	kernels(two, never, expr.OpSame)
	kernels(arity{1, many}, ifAny, expr.OpIn)
	kernels(arity{1, many}, ifAll, expr.OpCoalesce)
	kernels(arity{2, many}, ifAll, "least", "greatest")
	scalar("when", arity{2, many}, ifAnyBranch, func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args)%2 == 0 {
			args = append(args, null)
		}
		return b.call(expr.OpCase, args...)
	})
	scalar("between", three, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		between := func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(expr.OpAnd, b.call(expr.OpGreaterEqual, args[0], args[1]), b.call(expr.OpLessEqual, args[0], args[2]))
		}
		if args[0].IsColumn() { // which is all that is repeated
			return between(b, args)
		}
		return once(between)(b, args)
	})
	scalar("nullif", two, always, once(func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.call(expr.OpEqual, args...), null, args[0])
	}))
	scalar("nanvl", two, ifAny, once(func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.call("isnan", args[0]), args[1], args[0])
	}))
}

// Numbers.
func init() {
	scalar("+", two, ifAny, plus)
	scalar("-", two, ifAny, minus)
	kernels(one, ifAny, "negative", "abs")
	kernels(one, always, "floor", "ceil", "sqrt", "exp", "ln", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "radians", "degrees", "signum")
	kernels(two, ifAny, "*", "pow", "atan2")
	kernels(two, always, "/", "%", "round")
	scalar("pmod", two, always, once(func(b *builder, args []*expr.Expr) *expr.Expr {
		rest := b.call("%", args...)
		return b.choose(b.call(expr.OpLess, rest, integer(0)), b.call("%", b.call("+", rest, args[1]), args[1]), rest)
	}))
}

// What depends on a row's place.
func init() {
	kernels(none, never, expr.OpPartition)
	scalar("monotonically_increasing_id", none, never, func(b *builder, _ []*expr.Expr) *expr.Expr {
		return b.call("monotonically_increasing_id", b.call(expr.OpPartition))
	})
	for _, name := range []string{"rand", "randn"} {
		scalar(name, one, never, func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(name, expr.Int(vector.Int64, b.constant(args[0], vector.Int64)), b.call(expr.OpPartition))
		})
	}
}

// Strings.
func init() {
	kernels(one, ifAny, "upper", "lower", "initcap", "trim", "ltrim", "rtrim", "length", "md5", "sha1", "base64")
	kernels(two, ifAny, "like", "rlike", "startswith", "endswith", "contains", "instr", "split", "repeat")
	kernels(two, always, "get_json_object")
	kernels(three, ifAny, "substring", "substring_index", "replace", "translate", "lpad", "rpad", "regexp_extract", "regexp_replace")
	kernels(arity{1, many}, ifFirst, "concat_ws")
	scalar("sha2", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		bits := b.constant(args[1], vector.Int64)
		if !slices.Contains([]int64{224, 256, 384, 512}, bits) {
			return b.failf("SHA2 has 224, 256, 384 or 512 bits, not %d", bits)
		}
		return b.call(fmt.Sprint("sha", bits), args[0])
	})
}

// Dates and times.
func init() {
	kernels(one, ifAny, "year", "quarter", "month", "dayofmonth", "dayofweek", "dayofyear", "weekofyear", "hour", "minute", "second", "last_day")
	kernels(two, ifAny, "date_add", "date_sub", "add_months", "datediff", "months_between", "date_format", "to_timestamp", "from_utc_timestamp", "to_utc_timestamp")
	kernels(two, always, "date_trunc", "try_to_timestamp")
	kernels(three, ifAny, "make_date")
	scalar("to_date", two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.cast(b.call("to_date", args...), vector.Date) })
	scalar("trunc", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.cast(b.call("date_trunc", args[1], args[0]), vector.Date)
	})
	scalar("unix_timestamp", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if args[0].Type.Kind == vector.KindTimestampNTZ { // which is counted as it reads
			args[0] = b.check(expr.Mode{}.Cast(args[0], vector.Timestamp))
		}
		return b.cast(b.cast(args[0], vector.Timestamp), vector.Int64)
	})
	scalar("from_unixtime", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("date_format", b.cast(b.cast(args[0], vector.Int64), vector.Timestamp), args[1])
	})
	ifInexact := func(args []Value) bool { return args[0].Nullable || !isExact(args[0].Type) }
	scalar("timestamp_seconds", one, ifInexact, func(b *builder, args []*expr.Expr) *expr.Expr {
		if isExact(args[0].Type) {
			return b.cast(args[0], vector.Timestamp)
		}
		return b.call("timestamp_seconds", b.cast(args[0], vector.Double))
	})
	now := func(b *builder, _ []*expr.Expr) *expr.Expr { return expr.Int(vector.Timestamp, b.Now.UnixMicro()) }
	scalar("current_timestamp", none, never, now)
	scalar("current_date", none, never, func(b *builder, _ []*expr.Expr) *expr.Expr { return b.cast(now(b, nil), vector.Date) })
}

func isExact(t vector.Type) bool { return t.IsInteger() || t.Kind == vector.KindDecimal }

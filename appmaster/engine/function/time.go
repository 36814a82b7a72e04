package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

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

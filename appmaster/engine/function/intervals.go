package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	scalar("make_ym_interval", arity{0, 2}, ifAny, makeInterval(vector.YearMonth))
	scalar("make_dt_interval", arity{0, 4}, ifAny, makeInterval(vector.DayTime))
}

// makeInterval takes a count for each of t's units, of which the last may be left out.
func makeInterval(t vector.Type) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		total := expr.Int(t, 0)
		for i, arg := range args {
			unit, counts := t.From+vector.Unit(i), vector.Int32
			if unit == vector.Second {
				counts = vector.Decimal(18, 6)
			}
			total = b.call("+", total, b.cast(b.coerce(arg, counts), vector.Interval(unit, unit)))
		}
		return total
	}
}

func isTime(e *expr.Expr) bool {
	return e.Type.Kind == vector.KindDate || e.Type.Kind == vector.KindTimestamp || e.Type.Kind == vector.KindTimestampNTZ
}

func isDateAndDays(date, days *expr.Expr) bool {
	return date.Type.Kind == vector.KindDate && days.Type.IsInteger()
}

const useInterval = "%v can't be moved by the number %v; make an interval, as with frame.Interval(time.Hour)"

// isTimeAndNanoseconds knows a time.Duration that was given bare: no date is that many days from another.
func isTimeAndNanoseconds(at, by *expr.Expr) bool {
	return isTime(at) && by.Type.IsInteger() && (at.Type.Kind != vector.KindDate || by.IsConstant() && by.Value.Ints[0] != int64(int32(by.Value.Ints[0])))
}

func isTimeAndInterval(at, by *expr.Expr) bool {
	return isTime(at) && by.Type.IsInterval() || at.Type.Kind == vector.KindString && by.Type.Kind == vector.KindDayTime
}

// later moves a time by an interval. A string stays a string.
func (b *builder) later(at, by *expr.Expr) *expr.Expr {
	moved := b.call(expr.OpAddInterval, at, by)
	if at.Type.Kind == vector.KindString {
		return b.cast(moved, vector.String)
	}
	return moved
}

func plus(b *builder, args []*expr.Expr) *expr.Expr {
	for first := range 2 {
		switch at, by := args[first], args[1-first]; {
		case isTimeAndNanoseconds(at, by):
			return b.failf(useInterval, at, by)
		case isDateAndDays(at, by):
			return b.call("date_add", at, by)
		case isTimeAndInterval(at, by):
			return b.later(at, by)
		case isTime(at) && by.Type.Kind == vector.KindNull:
			return b.later(at, expr.Null(vector.DayTime))
		}
	}
	return b.call("+", args...)
}

func minus(b *builder, args []*expr.Expr) *expr.Expr {
	switch {
	case isTimeAndNanoseconds(args[0], args[1]):
		return b.failf(useInterval, args[0], args[1])
	case isDateAndDays(args[0], args[1]):
		return b.call("date_sub", args...)
	case isTimeAndInterval(args[0], args[1]):
		return b.later(args[0], b.call("negative", args[1]))
	case isTime(args[0]) || isTime(args[1]):
		return b.call(expr.OpTimeBetween, args...)
	}
	return b.call("-", args...)
}

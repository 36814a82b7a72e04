package function

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

func init() {
	zero, noSeconds := integer(0), expr.Int(vector.Decimal(18, 6), 0)
	withDefaults([]string{"make_ym_interval"}, 0, ifAny, makeInterval(vector.YearMonth), zero, zero)
	withDefaults([]string{"make_dt_interval"}, 0, ifAny, makeInterval(vector.DayTime), zero, zero, zero, noSeconds)
	zeros := append(slices.Repeat([]*expr.Expr{zero}, 6), noSeconds)
	for required, name := range []string{"make_interval", "try_make_interval"} {
		withDefaults([]string{name}, required, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.callIn(b.modeOf(name), "make_interval", args...)
		}, zeros[required:]...)
	}
}

// makeInterval takes a count for each of t's units.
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

func isTime(e *expr.Expr) bool { return e.Type.IsTime() }

func isCalendar(e *expr.Expr) bool { return e.Type.Kind == vector.KindCalendar }

// A move is what adding or subtracting does to a time.
type move uint8

const (
	noMove move = iota
	byDays
	byWholeDays // an interval day
	byInterval
)

func moveOf(at, by vector.Type) move {
	switch {
	case at.Kind == vector.KindDate && by.Equal(vector.Interval(vector.Day, vector.Day)):
		return byWholeDays
	case at.IsTime() && by.Kind == vector.KindYearMonth,
		(at.IsTime() || at.Kind == vector.KindString) && (by.Kind == vector.KindDayTime || by.Kind == vector.KindCalendar):
		return byInterval
	case at.Kind == vector.KindDate && by.IsInteger() && by.Kind != vector.KindInt64:
		return byDays
	}
	return noMove
}

// moved adds to a time, or with back subtracts. A string stays a string.
func (b *builder) moved(at, by *expr.Expr, back bool) *expr.Expr {
	days := [...]string{"date_add", "date_sub"}[vector.Bit(back)]
	switch moveOf(at.Type, by.Type) {
	case byDays:
		return b.addDays(days, at, by)
	case byWholeDays:
		return b.call(days, at, b.call("interval_day", by))
	default:
	}
	if back {
		by = negative(b, []*expr.Expr{by})
	}
	if at.Type.Kind == vector.KindString {
		return b.cast(b.call(expr.OpAddInterval, b.coerce(at, vector.Timestamp), by), vector.String)
	} else if at.Type.Kind == vector.KindDate && by.Type.Kind == vector.KindDayTime {
		at = b.cast(at, vector.Timestamp)
	}
	return b.call(expr.OpAddInterval, at, by)
}

const useInterval = "%v can't be moved by %v: the types %v and %v don't mix (DATATYPE_MISMATCH); use an interval, or for a date an int"

func plus(b *builder, args []*expr.Expr) *expr.Expr {
	for first := range 2 {
		switch at, by := args[first], args[1-first]; {
		case moveOf(at.Type, by.Type) != noMove:
			return b.moved(at, by, false)
		case isTime(at) && by.Type.Kind == vector.KindNull:
			return b.moved(at, expr.Null(vector.DayTime), false)
		case isTime(at):
			return b.failf(useInterval, at, by, at.Type, by.Type)
		}
	}
	if isCalendar(args[0]) && isCalendar(args[1]) {
		return b.call("add_intervals", args...)
	}
	return b.call("+", args...)
}

func minus(b *builder, args []*expr.Expr) *expr.Expr {
	switch end, start := args[0], args[1]; {
	case moveOf(end.Type, start.Type) != noMove:
		return b.moved(end, start, true)
	case isTime(end) && start.Type.IsNumeric():
		return b.failf(useInterval, end, start, end.Type, start.Type)
	case isTime(end) || isTime(start):
		return b.timeBetween(end, start)
	case isCalendar(end):
		return b.call("subtract_intervals", end, b.expect(start, vector.KindCalendar))
	}
	return b.call("-", args...)
}

func (b *builder) timeBetween(end, start *expr.Expr) *expr.Expr {
	common := vector.Date
	for _, t := range []vector.Type{vector.Timestamp, vector.TimestampNTZ} {
		if end.Type.Equal(t) || start.Type.Equal(t) {
			common = t
		}
	}
	if b.mode().Legacy && (start.Type.Kind == vector.KindString || end.Type.Kind == vector.KindString && common.Kind != vector.KindDate) {
		return b.failf("without ANSI mode, %v - %v can't have a string (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE); cast it to %v", end, start, common)
	}
	return b.call(expr.OpTimeBetween, b.coerce(end, common), b.coerce(start, common))
}

func negative(b *builder, args []*expr.Expr) *expr.Expr {
	if isCalendar(args[0]) {
		return b.call("subtract_intervals", expr.Calendar(vector.CalendarInterval{}), args[0])
	}
	return b.call("negative", args...)
}

func times(b *builder, args []*expr.Expr) *expr.Expr {
	if at := slices.IndexFunc(args, isCalendar); at >= 0 {
		b.weakened = append(b.weakened, args...)
		return b.call("multiply_interval", args[at], args[1-at])
	} else if args[1].Type.IsInterval() {
		return b.call("*", args[1], args[0])
	}
	return b.call("*", args...)
}

func divided(b *builder, args []*expr.Expr) *expr.Expr {
	if isCalendar(args[0]) {
		return b.call("divide_interval", args...)
	}
	return b.call("/", args...)
}

// TypedTitle is Title for arguments whose types are known. Spark names arithmetic on times after what it turns that into.
func TypedTitle(name string, args []string, types []vector.Type) string {
	if len(types) == 0 || len(types) != len(args) {
		return Title(name, args)
	} else if len(args) != 2 {
		return titleByTypes(name, args, types)
	}
	for first := range 1 + vector.Bit(name == "+" || name == "*") {
		x, y, t := args[first], args[1-first], types[first]
		switch move := moveOf(t, types[1-first]); {
		case name == "*" && t.IsInterval():
			return Title(name, []string{x, y})
		case (name == "*" || name == "/") && t.Kind == vector.KindCalendar:
			return bracketed(map[string]string{"*": "multiply_interval", "/": "divide_interval"}[name], []string{x, y})
		case name != "+" && name != "-":
		case move == byDays:
			return bracketed(map[string]string{"+": "date_add", "-": "date_sub"}[name], []string{x, y})
		case move == byWholeDays && name == "+":
			return fmt.Sprintf("date_add(%s, extractansiintervaldays(%s))", x, y)
		case move == byWholeDays:
			return fmt.Sprintf("date_add(%s, (- extractansiintervaldays(%s)))", x, y)
		case move == byInterval, name == "+" && t.IsTime() && types[1-first].Kind == vector.KindNull:
			return x + " " + name + " " + y
		}
	}
	return titleByTypes(name, args, types)
}

package expr

import (
	"fmt"
	"math"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const (
	// OpAddInterval moves a date or a timestamp by an interval.
	OpAddInterval = "add_interval"
	// OpTimeBetween is the interval to a date or a timestamp from another.
	OpTimeBetween = "time_between"
)

func init() {
	register(OpAddInterval, function{bind: bindAddInterval, kernel: addInterval})
	register(OpTimeBetween, function{bind: bindTimeBetween, kernel: timeBetween})
}

// bindIntervalArithmetic puts the interval first in a product.
func bindIntervalArithmetic(m Mode, op string, args []*Expr) (_ vector.Type, err error) {
	if op == "*" && args[1].Type.IsInterval() {
		args[0], args[1] = args[1], args[0]
	}
	a, b := args[0].Type, args[1].Type
	switch {
	case (op == "+" || op == "-") && (a.Kind == b.Kind || a.Kind == vector.KindNull || b.Kind == vector.KindNull):
		return m.unify(args)
	case op != "*" && op != "/" || !a.IsInterval():
		return a, fmt.Errorf("%s doesn't take the types %v and %v", op, a, b)
	case !isExact(b):
		args[1], err = m.Coerce(args[1], vector.Double)
	}
	return a.Widest(), err
}

// scaleInterval multiplies or divides by a double, and rounds halves away from zero.
func scaleInterval(divide bool) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		x, by := float64(args[0].Ints[i]), args[1].Floats[i]
		switch {
		case !divide:
			x *= by
		case by == 0:
			return errDivideByZero
		default:
			x /= by
		}
		x = math.Round(x)
		return ansi.setExact(out, i, vector.Int128Of(int64(x)), x >= math.MinInt64 && x < math.MaxInt64)
	})
}

func bindAddInterval(m Mode, args []*Expr) (_ vector.Type, err error) {
	if t := args[0].Type; !isTime(t) || t.Kind == vector.KindDate && args[1].Type.To > vector.Day {
		args[0], err = m.Coerce(args[0], vector.Timestamp)
		return vector.Timestamp, err
	}
	return args[0].Type, nil
}

func addInterval(call *Expr) Kernel {
	add := adder(call.Type, call.Args[1].Type, call.Mode.Location())
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) (err error) {
		out.Ints[i], err = add(args[0].Ints[i], args[1].Ints[i])
		return err
	})
}

// adder returns a function that adds an interval to a date or a timestamp. Months and whole days move the clock, so
// the time of day stays when the zone's offset changes; the rest is time that passes.
func adder(t, interval vector.Type, zone *time.Location) func(x, by int64) (int64, error) {
	if t.Kind != vector.KindTimestamp {
		zone = time.UTC
	}
	return func(x, by int64) (int64, error) {
		days, rest := x, int64(0)
		if t.Kind != vector.KindDate {
			days = floorDiv(vector.ToClock(x, zone), microsPerDay)
		}
		moved := days + by/microsPerDay
		if interval.Kind == vector.KindYearMonth {
			moved = addMonths(days, by)
		} else {
			rest = by % microsPerDay
		}
		switch {
		case max(moved, -moved) > maxDays:
			return 0, errDateRange
		case t.Kind == vector.KindDate:
			return moved, nil
		}
		return moveClock(x, zone, func(clock int64) int64 { return clock + (moved-days)*microsPerDay }) + rest, nil
	}
}

func bindTimeBetween(m Mode, args []*Expr) (vector.Type, error) {
	common := vector.Date
	for _, arg := range args {
		if isTime(arg.Type) {
			common, _ = m.CommonType(common, arg.Type)
		}
	}
	if common.Kind == vector.KindDate {
		return takes(vector.Interval(vector.Day, vector.Day), common, common)(m, args)
	}
	return takes(vector.DayTime, common, common)(m, args)
}

// timeBetween goes by the clocks of the session's zone, as Spark does.
func timeBetween(call *Expr) Kernel {
	unit, zone := vector.Int128Of(1), time.UTC
	if kind := call.Args[0].Type.Kind; kind == vector.KindDate {
		unit = vector.Int128Of(microsPerDay)
	} else if kind == vector.KindTimestamp {
		zone = call.Mode.Location()
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		end, start := vector.ToClock(args[0].Ints[i], zone), vector.ToClock(args[1].Ints[i], zone)
		x, _ := vector.Int128Of(end).Add(vector.Int128Of(start).Neg())
		x, ok := x.Mul(unit)
		return ansi.setExact(out, i, x, ok)
	})
}

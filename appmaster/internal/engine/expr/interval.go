package expr

import (
	"fmt"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	for unit, t := range []vector.Type{vector.Int32, vector.Int8, vector.Int32, vector.Int8, vector.Int8, vector.Decimal(8, 6)} {
		unit := vector.Unit(unit)
		registerTotal("interval_"+unit.String(), func(Mode, []*Expr) (vector.Type, error) { return t, nil }, intervalPart(unit))
	}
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
		return a, fmt.Errorf("%s doesn't take the types %v and %v (DATATYPE_MISMATCH)", op, a, b)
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
			return errIntervalByZero
		default:
			x /= by
		}
		x = math.Round(x)
		return ansi.setExact(out, i, vector.Int128Of(int64(x)), x >= math.MinInt64 && x < math.MaxInt64)
	})
}

// intervalPart is a field of an interval of any kind, with what larger units take left out.
func intervalPart(unit vector.Unit) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		var x, days int64
		if args[0].Type.Kind != vector.KindCalendar {
			x = args[0].Ints[i]
		} else if parts := args[0].CalendarAt(i); unit <= vector.Month {
			x = int64(parts.Months)
		} else {
			x, days = parts.Micros, int64(parts.Days)
		}
		switch unit {
		case vector.Year:
			out.Ints[i] = x / 12
		case vector.Day:
			return ansi.setExact(out, i, vector.Int128Of(days+x/vector.MicrosPerDay), true)
		case vector.Second:
			out.Ints[i] = x % 60e6
		default:
			out.Ints[i] = x % (unit - 1).Size() / unit.Size()
		}
		return nil
	})
}

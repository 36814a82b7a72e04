package expr

import (
	"errors"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

var errIntervalByZero = errors.New("an interval is divided by zero (INTERVAL_DIVIDED_BY_ZERO); use try_divide")

func init() {
	t := vector.Calendar
	counts := append(slices.Repeat([]vector.Type{vector.Int32}, 6), vector.Decimal(18, 6))
	register("make_interval", function{bind: takes(t, counts...), kernel: nullIfLegacy(makeCalendar)})
	register("add_intervals", function{bind: takes(t, t, t), kernel: addsCalendars(1)})
	register("subtract_intervals", function{bind: takes(t, t, t), kernel: addsCalendars(-1)})
	register("multiply_interval", function{bind: takes(t, t, vector.Double), kernel: scalesCalendar(false)})
	register("divide_interval", function{bind: takes(t, t, vector.Double), kernel: scalesCalendar(true)})
}

// Calendar is a constant calendar interval.
func Calendar(x vector.CalendarInterval) *Expr {
	value := vector.New(vector.Calendar)
	value.AppendCalendar(x)
	return Literal(value)
}

// textToCalendar gives null for what is no interval, in either mode.
func textToCalendar(out, in *vector.Vector, i int) bool {
	if x, ok := vector.ParseCalendar(in.BytesAt(i)); ok {
		out.SetCalendar(i, x)
	} else {
		out.SetNull(i)
	}
	return true
}

var madeOf = [...]vector.CalendarInterval{{Months: 12}, {Months: 1}, {Days: 7}, {Days: 1}, {Micros: 3600e6}, {Micros: 60e6}, {Micros: 1}}

func makeCalendar(out *vector.Vector, args []*vector.Vector, i int) error {
	var x vector.CalendarInterval
	for k, unit := range madeOf {
		var ok bool
		if x, ok = x.Plus(args[k].Ints[i], unit); !ok {
			return overflow(out.Type)
		}
	}
	out.SetCalendar(i, x)
	return nil
}

func addsCalendars(sign int64) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			x, ok := args[0].CalendarAt(i).Plus(sign, args[1].CalendarAt(i))
			if out.SetCalendar(i, x); !ok && !call.Mode.Legacy {
				return overflow(out.Type)
			}
			return nil
		})
	}
}

// scalesCalendar drops a fraction of a month, and turns that of a day into microseconds.
func scalesCalendar(divide bool) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		return nullIfLegacy(func(out *vector.Vector, args []*vector.Vector, i int) error {
			x, by := args[0].CalendarAt(i), args[1].Floats[i]
			months, days, micros := float64(x.Months)*by, float64(x.Days)*by, float64(float64(x.Micros)*by)
			if divide {
				if months, days, micros = float64(x.Months)/by, float64(x.Days)/by, float64(x.Micros)/by; by == 0 {
					return errIntervalByZero
				}
			}
			x.Months, x.Days = int32(saturate(months, vector.Int32)), int32(saturate(days, vector.Int32))
			x.Micros = roundHalfUp(micros + float64(vector.MicrosPerDay*(days-float64(x.Days))))
			if out.SetCalendar(i, x); !call.Mode.Legacy && (int64(x.Months) != saturate(months, vector.Int64) || int64(x.Days) != saturate(days, vector.Int64)) {
				return overflow(out.Type)
			}
			return nil
		})(call)
	}
}

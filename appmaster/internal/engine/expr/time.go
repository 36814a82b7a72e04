package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

var errDateRange = errors.New("the date or time is out of range (DATETIME_OVERFLOW)")

func init() {
	date, timestamp, integer := vector.Date, vector.Timestamp, vector.Int32
	for name, part := range map[string]func(days int64) int64{
		"year":       yearOf,
		"quarter":    func(days int64) int64 { return (monthOf(days) + 2) / 3 },
		"month":      monthOf,
		"dayofmonth": func(days int64) int64 { _, _, day := vector.SplitDate(days); return day },
		"dayofweek":  func(days int64) int64 { return vector.Weekday(days+1) + 1 },
		"weekday":    vector.Weekday,
		"dayofyear":  dayOfYear,
		"weekofyear": func(days int64) int64 { return (dayOfYear(thursdayOf(days)) + 6) / 7 },
		"yearofweek": func(days int64) int64 { return yearOf(thursdayOf(days)) },
		"unix_date":  unchanged,
	} {
		registerTotal(name, takes(integer, date), mapsInts(part))
	}
	registerTotal("dayname", takes(vector.String, date), abbreviates(func(days int64) string { return time.Weekday(vector.Weekday(days + 1)).String() }))
	registerTotal("monthname", takes(vector.String, date), abbreviates(func(days int64) string { return time.Month(monthOf(days)).String() }))
	register("hour", timeOfDay(integer, func(micros int64) int64 { return micros / 3600e6 }))
	register("minute", timeOfDay(integer, func(micros int64) int64 { return micros / 60e6 % 60 }))
	register("second", timeOfDay(integer, func(micros int64) int64 { return micros / 1e6 % 60 }))
	register("second_with_fraction", timeOfDay(vector.Decimal(8, 6), func(micros int64) int64 { return micros % 60e6 }))

	registerTotal("date_from_unix_date", takes(date, integer), mapsInts(unchanged))
	registerTotal("last_day", takes(date, date), mapsInts(func(days int64) int64 {
		year, month, day := vector.SplitDate(days)
		return int64(int32(days - day + vector.MonthLength(year, month)))
	}))
	register("next_day", function{bind: takes(date, date, vector.String), kernel: nextDay})

	for unit, size := range map[string]int64{"seconds": 1e6, "millis": 1e3, "micros": 1} {
		registerTotal("unix_"+unit, takes(vector.Int64, timestamp), mapsInts(func(micros int64) int64 { return vector.FloorDiv(micros, size) }))
		register("timestamp_"+unit, function{bind: takes(timestamp, vector.Int64), total: size == 1, kernel: stateless(checkedInts(
			func(args []*vector.Vector, i int) (int64, bool) { return multiplied(args[0].Ints[i], size) }))})
	}
	registerTotal("unix_timestamp", takes(vector.Int64, timestamp), mapsInts(func(micros int64) int64 { return micros / 1e6 }))
	register("timestamp_of_fraction", function{bind: func(Mode, []*Expr) (vector.Type, error) { return timestamp, nil }, kernel: stateless(perRow(timestampOfFraction))})
}

func unchanged(x int64) int64 { return x }

func yearOf(days int64) int64 { year, _, _ := vector.SplitDate(days); return year }

func monthOf(days int64) int64 { _, month, _ := vector.SplitDate(days); return month }

func dayOfYear(days int64) int64 { return days - vector.JoinDate(yearOf(days), 1, 0) }

// thursdayOf is the day that decides which year a week belongs to, in ISO 8601.
func thursdayOf(days int64) int64 { return days - vector.Weekday(days) + 3 }

func multiplied(x, size int64) (product int64, ok bool) { return x * size, x*size/size == x }

// mapsInts makes a kernel of a function that can't fail, even on what lies under a null.
func mapsInts(compute func(x int64) int64) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i, x := range args[0].Ints {
			out.Ints[i] = compute(x)
		}
		return nil
	}
}

// checkedInts makes a kernel of a function that fails only for a time that is out of range.
func checkedInts(compute func(args []*vector.Vector, i int) (x int64, ok bool)) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		var ok bool
		for i := range out.Ints {
			if out.IsNull(i) {
				continue
			} else if out.Ints[i], ok = compute(args, i); !ok {
				return errDateRange
			}
		}
		return nil
	}
}

func abbreviates(name func(days int64) string) Kernel {
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		return append(dst, name(args[0].Ints[i])[:3]...)
	})
}

// anyTimestamp is the type that a function of both kinds of timestamp casts e to.
func anyTimestamp(e *Expr) vector.Type {
	if e.Type.Kind == vector.KindTimestampNTZ {
		return e.Type
	}
	return vector.Timestamp
}

func timeOfDay(result vector.Type, part func(micros int64) int64) function {
	return function{
		total: true,
		bind:  func(m Mode, args []*Expr) (vector.Type, error) { return takes(result, anyTimestamp(args[0]))(m, args) },
		kernel: func(call *Expr) Kernel {
			zone := offsetsFor(call.Args[0].Type, call.Mode.Location())
			return func(out *vector.Vector, args []*vector.Vector) error {
				for i, instant := range args[0].Ints {
					_, micros := zone.Split(instant)
					out.Ints[i] = part(micros)
				}
				return nil
			}
		},
	}
}

func nextDay(call *Expr) Kernel {
	weekdays := remembered(func(name string) (int64, error) {
		for day := range time.Weekday(7) {
			if full := day.String(); strings.EqualFold(name, full) || strings.EqualFold(name, full[:3]) || strings.EqualFold(name, full[:2]) {
				return int64(day), nil
			}
		}
		return 0, fmt.Errorf("%.100q is not a day of the week (ILLEGAL_DAY_OF_WEEK); write it like Mo, Mon or Monday", name)
	})
	return nullIfLegacy(func(out *vector.Vector, args []*vector.Vector, i int) error {
		fromSunday, err := weekdays(args[1], i)
		next := args[0].Ints[i] + 1
		out.Ints[i] = int64(int32(next + (fromSunday+7-vector.Weekday(next+1))%7))
		return err
	})(call)
}

// timestampOfFraction counts a decimal's seconds exactly, and a double's as well as it can.
func timestampOfFraction(out *vector.Vector, args []*vector.Vector, i int) error {
	in := args[0]
	if in.Type.Kind != vector.KindDecimal {
		if !saturatedSeconds(out, in, i) {
			out.SetNull(i)
		}
		return nil
	}
	micros, ok := in.DecimalAt(i).Rescale(6 - in.Type.Scale)
	if back, _ := micros.Rescale(in.Type.Scale - 6); !ok || !micros.IsInt64() || back != in.DecimalAt(i) {
		return fmt.Errorf("%s seconds are no whole number of microseconds that a timestamp holds (ARITHMETIC_OVERFLOW); round them to 6 places", describe(in, i))
	}
	out.Ints[i] = int64(micros.Lo)
	return nil
}

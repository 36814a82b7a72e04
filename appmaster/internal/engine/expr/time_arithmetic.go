package expr

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const (
	// OpAddInterval moves a date or a timestamp by an interval of any kind. The result has the first argument's type.
	OpAddInterval = "add_interval"
	// OpTimeBetween is the interval to a date or a timestamp from another of the same type.
	OpTimeBetween = "time_between"
)

func init() {
	date, timestamp, integer := vector.Date, vector.Timestamp, vector.Int32
	registerTotal("date_add", takes(date, date, integer), addsDays(1))
	registerTotal("date_sub", takes(date, date, integer), addsDays(-1))
	registerTotal("datediff", takes(integer, date, date), addsDays(-1))
	register("add_months", function{bind: takes(date, date, integer), kernel: stateless(checkedInts(func(args []*vector.Vector, i int) (int64, bool) {
		return asDate(addMonths(args[0].Ints[i], args[1].Ints[i]))
	}))})
	register("months_between", function{bind: takes(vector.Double, timestamp, timestamp, vector.Bool), kernel: monthsBetween, total: true})
	register(OpAddInterval, function{bind: func(_ Mode, args []*Expr) (vector.Type, error) { return args[0].Type, nil }, kernel: addInterval})
	register(OpTimeBetween, function{bind: bindTimeBetween, kernel: timeBetween})
	registerPreparedIn("timestampdiff", function{bind: takes(vector.Int64, vector.String, timestamp, timestamp)}, 0, timestampDiff)
	register("timestampadd", function{kernel: timestampAdd, bind: func(m Mode, args []*Expr) (vector.Type, error) {
		if _, err := timeUnit(args[0].Value.StringAt(0), "dayofyear"); err != nil {
			return vector.Null, err
		}
		return takes(anyTimestamp(args[2]), vector.String, vector.Int64, anyTimestamp(args[2]))(m, args)
	}})
}

// addsDays wraps around in either mode, as Spark does.
func addsDays(sign int64) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i, days := range args[0].Ints {
			out.Ints[i] = int64(int32(days + sign*args[1].Ints[i]))
		}
		return nil
	}
}

func asDate(days int64) (_ int64, ok bool) { return days, days == int64(int32(days)) }

// addMonths keeps the day, or takes the month's last if it has no such day.
func addMonths(days, months int64) int64 {
	if months == 0 {
		return days
	}
	year, month, day := vector.SplitDate(days)
	years := vector.FloorDiv(month-1+months, 12)
	year, month = year+years, month+months-12*years
	return vector.JoinDate(year, month, min(day, vector.MonthLength(year, month)))
}

// later moves a timestamp. Months and days move the clock, so the time of day stays when the zone's offset changes; the
// rest is time that passes.
func later(zone *vector.Offsets, instant int64, by vector.CalendarInterval) (_ int64, ok bool) {
	ok = true
	if by.Months != 0 {
		days, micros := zone.Split(instant)
		instant, ok = moveClock(zone, instant, addMonths(days, int64(by.Months)), micros)
	}
	if by.Days != 0 && ok {
		days, micros := zone.Split(instant)
		instant, ok = moveClock(zone, instant, days+int64(by.Days), micros)
	}
	return instant + by.Micros, ok && instant+by.Micros < instant == (by.Micros < 0)
}

// partsOf is row i of a vector of any kind of interval.
func partsOf(v *vector.Vector, i int) vector.CalendarInterval {
	switch v.Type.Kind {
	case vector.KindYearMonth:
		return vector.CalendarInterval{Months: int32(v.Ints[i])}
	case vector.KindDayTime:
		return vector.CalendarInterval{Days: int32(v.Ints[i] / vector.MicrosPerDay), Micros: v.Ints[i] % vector.MicrosPerDay}
	default:
		return v.CalendarAt(i)
	}
}

func addInterval(call *Expr) Kernel {
	if call.Type.Kind != vector.KindDate {
		zone := offsetsFor(call.Type, call.Mode.Location())
		return checkedInts(func(args []*vector.Vector, i int) (int64, bool) {
			return later(zone, args[0].Ints[i], partsOf(args[1], i))
		})
	}
	zone := vector.OffsetsOf(call.Mode.Location())
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		by := partsOf(args[1], i)
		days, ok := asDate(addMonths(args[0].Ints[i], int64(by.Months)) + int64(by.Days))
		if by.Micros != 0 && !call.Mode.Legacy {
			return errors.New("a date can't be moved by hours, minutes or seconds (INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION); cast it to timestamp")
		} else if by.Micros != 0 {
			midnight, fits := zone.Join(args[0].Ints[i], 0)
			days, ok = later(zone, midnight, by)
			days, _ = zone.Split(days)
			ok = ok && fits
		}
		if out.Ints[i] = days; !ok {
			return errDateRange
		}
		return nil
	})
}

func bindTimeBetween(_ Mode, args []*Expr) (vector.Type, error) {
	if args[0].Type.Kind == vector.KindDate {
		return vector.Interval(vector.Day, vector.Day), nil
	}
	return vector.DayTime, nil
}

// timeBetween goes by the clocks of the session's zone, as Spark does.
func timeBetween(call *Expr) Kernel {
	zone := offsetsFor(call.Args[0].Type, call.Mode.Location())
	return checkedInts(func(args []*vector.Vector, i int) (int64, bool) {
		if args[0].Type.Kind == vector.KindDate {
			return vector.JoinClock(args[0].Ints[i]-args[1].Ints[i], 0)
		}
		endDay, end := zone.Split(args[0].Ints[i])
		startDay, start := zone.Split(args[1].Ints[i])
		return vector.JoinClock(endDay-startDay, end-start)
	})
}

func monthsBetween(call *Expr) Kernel {
	zone := vector.OffsetsOf(call.Mode.Location())
	split := func(instant int64) (months, day, secondsIntoMonth int64, isLast bool) {
		days, _ := zone.Split(instant)
		midnight, _ := zone.Join(days, 0)
		year, month, day := vector.SplitDate(days)
		return 12*year + month, day, day*86400 + (instant-midnight)/1e6, day == vector.MonthLength(year, month)
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		endMonth, endDay, end, endIsLast := split(args[0].Ints[i])
		startMonth, startDay, start, startIsLast := split(args[1].Ints[i])
		x := float64(endMonth - startMonth)
		if endDay != startDay && !(endIsLast && startIsLast) {
			if x += float64(end-start) / (31 * 86400); args[2].Ints[i] != 0 {
				x = float64(roundHalfUp(x*1e8)) / 1e8
			}
		}
		out.Floats[i] = x
		return nil
	})
}

// roundHalfUp is Java's Math.round.
func roundHalfUp(x float64) int64 {
	whole := math.Floor(x)
	return saturate(whole+float64(vector.Bit(x-whole >= 0.5)), vector.Int64)
}

// timeUnit finds the size of a unit of timestampadd or timestampdiff. day is another name that a day may have.
func timeUnit(name, day string) (vector.CalendarInterval, error) {
	lower := strings.ToLower(name)
	switch size, ok := vector.CalendarUnits[lower]; {
	case ok:
		return size, nil
	case lower == "quarter":
		return vector.CalendarInterval{Months: 3}, nil
	case lower == day:
		return vector.CalendarInterval{Days: 1}, nil
	}
	return vector.CalendarInterval{}, fmt.Errorf("%.100q is not a unit (INVALID_PARAMETER_VALUE.DATETIME_UNIT); "+
		"use year, quarter, month, week, day, hour, minute, second, millisecond or microsecond", name)
}

func timestampAdd(call *Expr) Kernel {
	unit, _ := timeUnit(call.Args[0].Value.StringAt(0), "dayofyear")
	zone, size := offsetsFor(call.Type, call.Mode.Location()), int64(unit.Months+unit.Days)+unit.Micros
	most := math.MaxInt64 / size
	if unit.Micros == 0 {
		most = math.MaxInt32 / size
	}
	return checkedInts(func(args []*vector.Vector, i int) (int64, bool) {
		n := args[1].Ints[i]
		instant, ok := later(zone, args[2].Ints[i], vector.CalendarInterval{Months: int32(n) * unit.Months, Days: int32(n) * unit.Days, Micros: n * unit.Micros})
		return instant, ok && -most <= n && n <= most
	})
}

// timestampDiff counts the whole units from one reading of the clocks to another.
func timestampDiff(m Mode, name string) (Kernel, error) {
	unit, err := timeUnit(name, "day")
	zone := vector.OffsetsOf(m.Location())
	packed := func(days int64) int64 {
		year, month, day := vector.SplitDate(days)
		return (12*year+month)*32 + day
	}
	return checkedInts(func(args []*vector.Vector, i int) (int64, bool) {
		startDay, start := zone.Split(args[1].Ints[i])
		endDay, end := zone.Split(args[2].Ints[i])
		if endDay > startDay && end < start {
			endDay, end = endDay-1, end+vector.MicrosPerDay
		} else if endDay < startDay && end > start {
			endDay, end = endDay+1, end-vector.MicrosPerDay
		}
		switch {
		case unit.Months > 0:
			return (packed(endDay) - packed(startDay)) / 32 / int64(unit.Months), true
		case unit.Days > 0:
			return (endDay - startDay) / int64(unit.Days), true
		case unit.Micros == 1:
			return vector.JoinClock(endDay-startDay, end-start)
		}
		return (endDay-startDay)*(vector.MicrosPerDay/unit.Micros) + (end-start)/unit.Micros, true
	}), err
}

package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
	// maxDays keeps a date within what a timestamp can hold.
	maxDays = 106_000_000
)

var errDateRange = errors.New("the date is out of range (DATETIME_OVERFLOW)")

func dateOf(days int64) time.Time { return time.Unix(days*secondsPerDay, 0).UTC() }

func floorDiv(x, by int64) int64 { return x/by + (x%by)>>63 }

func init() {
	date, timestamp, integer := vector.Date, vector.Timestamp, vector.Int32
	for name, part := range map[string]func(time.Time) int{
		"year":       time.Time.Year,
		"quarter":    func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
		"month":      func(t time.Time) int { return int(t.Month()) },
		"dayofmonth": time.Time.Day,
		"dayofweek":  func(t time.Time) int { return int(t.Weekday()) + 1 },
		"dayofyear":  time.Time.YearDay,
		"weekofyear": func(t time.Time) int { _, week := t.ISOWeek(); return week },
	} {
		registerTotal(name, takes(integer, date), func(out *vector.Vector, args []*vector.Vector) error {
			for i, days := range args[0].Ints {
				out.Ints[i] = int64(part(dateOf(days)))
			}
			return nil
		})
	}
	for name, unit := range map[string][2]uint32{"hour": {3600, 24}, "minute": {60, 60}, "second": {1, 60}} {
		registerTotal(name, bindTimeOfDay, func(out *vector.Vector, args []*vector.Vector) error {
			for i, micros := range args[0].Ints {
				seconds := uint32((micros - floorDiv(micros, microsPerDay)*microsPerDay) / 1e6)
				out.Ints[i] = int64(seconds / unit[0] % unit[1])
			}
			return nil
		})
	}
	registerTotal("datediff", takes(integer, date, date), computesInt(func(args []*vector.Vector, i int) int64 {
		return args[0].Ints[i] - args[1].Ints[i]
	}))
	registerTotal("last_day", takes(date, date), computesInt(func(args []*vector.Vector, i int) int64 {
		year, month, _ := dateOf(args[0].Ints[i]).Date()
		return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
	}))
	register("date_add", function{bind: takes(date, date, integer), kernel: movesDate(func(days, n int64) int64 { return days + n })})
	register("date_sub", function{bind: takes(date, date, integer), kernel: movesDate(func(days, n int64) int64 { return days - n })})
	register("add_months", function{bind: takes(date, date, integer), kernel: movesDate(addMonths)})
	registerTotal("timestamp_seconds", takes(timestamp, vector.Double), perRow(timestampSeconds))
	register("make_date", function{bind: takes(date, integer, integer, integer), kernel: nullIfLegacy(makeDate)})
	register("months_between", function{bind: takes(vector.Double, timestamp, timestamp), kernel: monthsBetween, total: true})
	registerPreparedIn("date_trunc", function{bind: takes(timestamp, vector.String, timestamp), total: true}, 0, dateTrunc)
}

// bindTimeOfDay leaves a clock's reading, which a timestamp in UTC is already.
func bindTimeOfDay(m Mode, args []*Expr) (_ vector.Type, err error) {
	if args[0].Type.Kind != vector.KindTimestampNTZ {
		if args[0], err = m.Coerce(args[0], vector.Timestamp); err == nil && m.Zone != "" {
			args[0], err = m.Cast(args[0], vector.TimestampNTZ)
		}
	}
	return vector.Int32, err
}

func movesDate(move func(days, n int64) int64) func(*Expr) Kernel {
	return stateless(perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		if out.Ints[i] = move(args[0].Ints[i], args[1].Ints[i]); out.Ints[i] < -maxDays || out.Ints[i] > maxDays {
			return errDateRange
		}
		return nil
	}))
}

// addMonths keeps the day, or takes the month's last if it has no such day.
func addMonths(days, months int64) int64 {
	year, month, day := dateOf(days).Date()
	last := time.Date(year, month+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC)
	return last.Unix()/secondsPerDay - int64(max(0, last.Day()-day))
}

// timestampSeconds differs from a cast where that fails.
func timestampSeconds(out *vector.Vector, args []*vector.Vector, i int) error {
	if !saturatedSeconds(out, args[0], i) {
		out.SetNull(i)
	}
	return nil
}

func makeDate(out *vector.Vector, args []*vector.Vector, i int) error {
	year, month, day := int(args[0].Ints[i]), time.Month(args[1].Ints[i]), int(args[2].Ints[i])
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if out.Ints[i] = date.Unix() / secondsPerDay; date.Month() != month || date.Day() != day || max(out.Ints[i], -out.Ints[i]) > maxDays {
		return fmt.Errorf("there is no date %d-%d-%d (DATETIME_FIELD_OUT_OF_BOUNDS)", year, month, day)
	}
	return nil
}

func monthsBetween(call *Expr) Kernel {
	zone := call.Mode.Location()
	isLast := func(t time.Time) bool { return t.Add(24*time.Hour).Day() == 1 }
	split := func(instant int64) (date time.Time, secondsIntoMonth int64) {
		days := floorDiv(vector.ToClock(instant, zone), microsPerDay)
		date = dateOf(days)
		return date, int64(date.Day())*secondsPerDay + (instant-vector.FromClock(days*microsPerDay, zone))/1e6
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		end, endSeconds := split(args[0].Ints[i])
		start, startSeconds := split(args[1].Ints[i])
		out.Floats[i] = float64(12*(end.Year()-start.Year()) + int(end.Month()-start.Month()))
		if end.Day() != start.Day() && !(isLast(end) && isLast(start)) {
			out.Floats[i] = roundDouble(out.Floats[i]+float64(endSeconds-startSeconds)/(31*secondsPerDay), 8)
		}
		return nil
	})
}

func dateTrunc(m Mode, unit string) (Kernel, error) {
	const monday = 4 * microsPerDay // the first after 1970-01-01
	unit, zone := strings.ToLower(unit), m.Location()
	if size, ok := map[string]int64{"week": 7 * microsPerDay, "day": microsPerDay, "dd": microsPerDay, "hour": 3600e6, "minute": 60e6, "second": 1e6}[unit]; ok {
		start := func(clock int64) int64 { return floorDiv(clock-monday, size)*size + monday }
		return computesInt(func(args []*vector.Vector, i int) int64 {
			switch instant := args[1].Ints[i]; {
			case zone == time.UTC:
				return floorDiv(instant-monday, size)*size + monday
			case size > microsPerDay:
				return vector.FromClock(start(vector.ToClock(instant, zone)), zone)
			default:
				return moveClock(instant, zone, start)
			}
		}), nil
	}
	months, ok := map[string]time.Month{"year": 12, "yyyy": 12, "yy": 12, "quarter": 3, "month": 1, "mon": 1, "mm": 1}[unit]
	if !ok {
		return nil, fmt.Errorf("%q is not a unit; use year, quarter, month, week, day, hour, minute or second", unit)
	}
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i, instant := range args[1].Ints {
			year, month, _ := time.UnixMicro(instant).In(zone).Date()
			out.Ints[i] = vector.FromClock(time.Date(year, month-(month-1)%months, 1, 0, 0, 0, 0, time.UTC).Unix()*1e6, zone)
		}
		return nil
	}, nil
}

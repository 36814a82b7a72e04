package expr

import (
	"cmp"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	register("trunc", function{bind: takes(vector.Date, vector.Date, vector.String), kernel: truncates(0, 1), total: true})
	register("date_trunc", function{bind: takes(vector.Timestamp, vector.String, vector.Timestamp), kernel: truncates(1, 0), total: true})
}

// truncates takes the positions of the time and of the unit. What is no unit gives null.
func truncates(value, unit int) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		zone := vector.OffsetsOf(call.Mode.Location())
		truncators := remembered(func(name string) (func(int64) int64, error) {
			name = strings.ToLower(name)
			size, _ := timeUnit(cmp.Or(map[string]string{"yyyy": "year", "yy": "year", "mon": "month", "mm": "month"}[name], name), "dd")
			if call.Type.Kind == vector.KindDate {
				return dateTruncator(size), nil
			}
			return timestampTruncator(size, zone), nil
		})
		return func(out *vector.Vector, args []*vector.Vector) error {
			var truncate func(int64) int64
			for i, x := range args[value].Ints {
				if i == 0 || call.Args[unit].Op != OpLiteral {
					truncate, _ = truncators(args[unit], i)
				}
				if truncate == nil {
					out.SetNull(i)
				} else {
					out.Ints[i] = truncate(x)
				}
			}
			return nil
		}
	}
}

// dateTruncator is nil for a unit of less than a week.
func dateTruncator(unit vector.CalendarInterval) func(days int64) int64 {
	switch {
	case unit.Days == 7:
		return func(days int64) int64 { return days - vector.Weekday(days) }
	case unit.Months > 0:
		return func(days int64) int64 {
			year, month, _ := vector.SplitDate(days)
			return vector.JoinDate(year, month-int64(int32(month-1)%unit.Months), 1)
		}
	}
	return nil
}

func timestampTruncator(unit vector.CalendarInterval, zone *vector.Offsets) func(instant int64) int64 {
	if truncate := dateTruncator(unit); truncate != nil {
		return func(instant int64) int64 {
			days, _ := zone.Split(instant)
			instant, _ = zone.Join(truncate(days), 0)
			return instant
		}
	}
	size := unit.Micros + int64(unit.Days)*vector.MicrosPerDay
	if offset, fixed := zone.Fixed(); size == 0 {
		return nil
	} else if fixed || size <= 1e6 {
		return func(instant int64) int64 { return vector.FloorDiv(instant+offset, size)*size - offset }
	}
	return func(instant int64) int64 {
		days, micros := zone.Split(instant)
		instant, _ = moveClock(zone, instant, days, micros-micros%size)
		return instant
	}
}

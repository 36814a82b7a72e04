package frame

import (
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
)

// Months is a year-month interval in Go: Col("due").Add(Months(3)).
type Months = govalue.Months

// Interval is a constant day-time interval, in whole microseconds. (Lit of a time.Duration is a bigint of nanoseconds.)
func Interval(d time.Duration) Column {
	return constant(&vector.Vector{Type: vector.DayTime, Ints: []int64{d.Microseconds()}})
}

// MakeDTInterval is the day-time interval of some days, hours, minutes and seconds. The seconds may have a fraction.
func MakeDTInterval(days, hours, minutes, seconds any) Column {
	return call("make_dt_interval", col(days), col(hours), col(minutes), col(seconds))
}

// MakeYMInterval is the year-month interval of some years and months.
func MakeYMInterval(years, months any) Column {
	return call("make_ym_interval", col(years), col(months))
}

// TimestampNTZ is a constant timestamp without zone, such as TimestampNTZ("2024-01-31 23:59:00").
func TimestampNTZ(text string) Column {
	return parsed(text, vector.TimestampNTZ, "2024-01-31 23:59:00")
}

// Year is the year of a date.
func Year(c any) Column { return call("year", col(c)) }

// Quarter is from 1 to 4.
func Quarter(c any) Column { return call("quarter", col(c)) }

// Month is from 1 to 12.
func Month(c any) Column { return call("month", col(c)) }

// DayOfMonth is from 1 to 31.
func DayOfMonth(c any) Column { return call("dayofmonth", col(c)) }

// DayOfWeek is from 1 for Sunday to 7 for Saturday.
func DayOfWeek(c any) Column { return call("dayofweek", col(c)) }

// DayOfYear is from 1 to 366.
func DayOfYear(c any) Column { return call("dayofyear", col(c)) }

// WeekOfYear is the week's number in ISO 8601.
func WeekOfYear(c any) Column { return call("weekofyear", col(c)) }

// Hour is from 0 to 23.
func Hour(c any) Column { return call("hour", col(c)) }

// Minute is from 0 to 59.
func Minute(c any) Column { return call("minute", col(c)) }

// Second is from 0 to 59.
func Second(c any) Column { return call("second", col(c)) }

// DateAdd is the date that many days later. days is a number, a Column or a column's name.
func DateAdd(c, days any) Column { return byDays("date_add", col(c), col(days)) }

// DateSub is the date that many days earlier.
func DateSub(c, days any) Column { return byDays("date_sub", col(c), col(days)) }

// byDays takes a bigint too, since Go's int is one.
func byDays(name string, date, days Column) Column {
	return callAs(call(name, date, days).name, name, date, days.Cast("int"))
}

// AddMonths is the same day that many months later, or the last of a month that has no such day.
func AddMonths(c, months any) Column { return call("add_months", col(c), col(months)) }

// DateDiff counts the days from start to end.
func DateDiff(end, start any) Column { return call("datediff", col(end), col(start)) }

// LastDay is the last day of a date's month.
func LastDay(c any) Column { return call("last_day", col(c)) }

// DateTrunc is the timestamp at which the year, quarter, month, week (on Monday), day, hour, minute or second starts.
// Any other unit gives null.
func DateTrunc(unit string, c any) Column { return call("date_trunc", Lit(unit), col(c)) }

// DateFormat writes a timestamp in one of Spark's patterns, such as "yyyy-MM-dd HH:mm:ss.SSS" or "EEE, d MMM yy".
func DateFormat(c any, pattern string) Column { return call("date_format", col(c), Lit(pattern)) }

// ToTimestamp reads a string in a pattern, as for [DateFormat]. For ISO 8601, Cast is enough.
func ToTimestamp(c any, pattern string) Column { return call("to_timestamp", col(c), Lit(pattern)) }

// TryToTimestamp is [ToTimestamp] with null for a string that doesn't fit the pattern.
func TryToTimestamp(c any, pattern string) Column {
	return call("try_to_timestamp", col(c), Lit(pattern))
}

// ToDate is [ToTimestamp] without the time of day.
func ToDate(c any, pattern string) Column { return call("to_date", col(c), Lit(pattern)) }

// UnixTimestamp counts the seconds since 1970.
func UnixTimestamp(c any) Column {
	return callAs(col(c).name, "unix_seconds", col(c).Cast("timestamp"))
}

// TimestampSeconds is the timestamp that many seconds, with any fraction, after the start of 1970.
func TimestampSeconds(c any) Column { return callAs(col(c).name, "timestamp_seconds", col(c)) }

// FromUnixTime is [DateFormat] of [TimestampSeconds] of the whole seconds.
func FromUnixTime(c any, pattern string) Column {
	return callAs(DateFormat(c, pattern).name, "from_unixtime", col(c), Lit(pattern))
}

// Trunc is [DateTrunc] as a date.
func Trunc(c any, unit string) Column {
	return DateTrunc(unit, c).Cast("date")
}

// MakeDate is the date of a year, month and day. One that doesn't exist is an error.
func MakeDate(year, month, day any) Column { return call("make_date", col(year), col(month), col(day)) }

// MonthsBetween counts the months from start to end, to 8 places. It is whole if both are on the same day of their
// months or on the last; otherwise the rest counts in months of 31 days.
func MonthsBetween(end, start any) Column { return call("months_between", col(end), col(start)) }

// FromUTCTimestamp is what the clocks of a zone, such as "Europe/Paris", show at a timestamp.
func FromUTCTimestamp(c any, zone string) Column {
	return call("from_utc_timestamp", col(c), Lit(zone))
}

// ToUTCTimestamp is the reverse of [FromUTCTimestamp].
func ToUTCTimestamp(c any, zone string) Column { return call("to_utc_timestamp", col(c), Lit(zone)) }

// CurrentTimestamp is when the action began: the same for all rows.
func CurrentTimestamp() Column { return call("current_timestamp") }

// CurrentDate is the date of [CurrentTimestamp], in the session's time zone.
func CurrentDate() Column { return call("current_date") }

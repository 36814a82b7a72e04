package vector

// Dates are in the proleptic Gregorian calendar, with a year 0, as in Java. These functions hold for any 32-bit number of
// days, and are several times quicker than package time.

const (
	secondsPerDay = 24 * 60 * 60
	// MicrosPerDay is the length of a day on a clock.
	MicrosPerDay = secondsPerDay * 1_000_000

	// The calendar repeats after an era of 400 years. Counting from March 1 of a year long ago keeps all numbers
	// positive, and puts the leap day last.
	daysPerEra = 146097
	erasBefore = 1 << 22
	daysBefore = erasBefore*daysPerEra + 719468 // up to 1970-01-01
)

// FloorDiv divides by a positive number, rounding down.
func FloorDiv(x, by int64) int64 { return x/by + (x%by)>>63 }

// SplitClock gives the days since 1970 of a clock's reading, and the microseconds since that midnight.
func SplitClock(clock int64) (days, micros int64) {
	days = FloorDiv(clock, MicrosPerDay)
	return days, clock - days*MicrosPerDay
}

// JoinClock is the reverse of SplitClock, for any micros of up to a few days. ok is false if 64 bits can't hold the result.
func JoinClock(days, micros int64) (clock int64, ok bool) {
	clock = days*MicrosPerDay + micros
	return clock, FloorDiv(clock, MicrosPerDay) == days+FloorDiv(micros, MicrosPerDay)
}

// SplitDate takes apart a number of days since 1970.
func SplitDate(days int64) (year, month, day int64) {
	quarters := 4*uint64(days+daysBefore) + 3
	century, ofCentury := quarters/daysPerEra, uint32(quarters%daysPerEra)|3
	fromMarch := ofCentury % 1461 / 4
	monthAndDay, late := 2141*fromMarch+197913, int64(Bit(fromMarch >= 306))
	return int64(100*century) + int64(ofCentury/1461) - 400*erasBefore + late, int64(monthAndDay>>16) - 12*late, int64(monthAndDay&0xffff/2141) + 1
}

// JoinDate counts the days from 1970 to a date whose month is from 1 to 12. The day may lie outside the month.
func JoinDate(year, month, day int64) (days int64) {
	early := int64(Bit(month <= 2))
	years := uint64(year + 400*erasBefore - early)
	return int64(1461*years/4-years/100+years/400) + (979*(month+12*early)-2919)>>5 + day - 1 - daysBefore
}

// MonthLength is the number of days in a month from 1 to 12.
func MonthLength(year, month int64) int64 {
	if month != 2 {
		return 30 + (month+month>>3)&1
	}
	return 28 + int64(Bit(year%4 == 0 && (year%100 != 0 || year%400 == 0)))
}

// DateOf is JoinDate for numbers that may not be a date, or not one that a column can hold.
func DateOf(year, month, day int64) (days int64, ok bool) {
	if month < 1 || month > 12 || day < 1 || day > 28 && day > MonthLength(year, month) || max(year, -year) > 1e7 {
		return 0, false
	}
	days = JoinDate(year, month, day)
	return days, days == int64(int32(days))
}

// Weekday counts from 0 for Monday.
func Weekday(days int64) int64 { return int64(uint64(days+3+7*daysPerEra*erasBefore) % 7) }

// AppendPadded appends a number that isn't negative, with zeros before it up to a width.
func AppendPadded(dst []byte, x int64, width int) []byte {
	if width == 2 && x < 100 {
		return append(dst, byte('0'+x/10), byte('0'+x%10))
	}
	var digits [20]byte
	at := len(digits)
	for rest := uint64(x); rest > 0 || len(digits)-at < width; rest /= 10 {
		at--
		digits[at] = byte('0' + rest%10)
	}
	return append(dst, digits[at:]...)
}

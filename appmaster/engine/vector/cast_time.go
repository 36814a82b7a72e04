package vector

import (
	"bytes"
	"math"
)

// A cast takes more spellings than a file's reader does: to a reader, 2024 is a number and 2024-03 is text.

// CastDate reads a date as Spark's cast does. The day, or the month and day, may be left out. After a whole date,
// whatever follows a space or a T is ignored.
func CastDate(text []byte) (days int64, ok bool) {
	t := timeText{rest: text}
	days = t.partialDate()
	return days, !t.bad && days == int64(int32(days)) && (len(t.rest) == 0 || t.skip(' ') || t.skip('T'))
}

// CastTimestamp reads a timestamp as Spark's cast does: it may end after any field, and a zone may follow the seconds.
// It returns the clock's reading in microseconds since 1970, and the zone as it is written.
func CastTimestamp(text []byte) (clock int64, zone []byte, ok bool) {
	const mostDays = math.MaxInt64/(secondsPerDay*1_000_000) - 2 // with room for the time and the zone
	t := timeText{rest: text}
	days, seconds, micros := t.partialDate(), 0, 0
	if t.skip(' ') || t.skip('T') {
		seconds = 3600 * t.number(1, 2, 23)
		if t.skip(':') {
			seconds += 60 * t.number(1, 2, 59)
			if t.skip(':') {
				seconds += t.number(1, 2, 59)
				micros = t.fraction(0, math.MaxInt)
				t.bad = t.bad || len(t.rest) > 0 && t.rest[0]-'0' <= 9
				zone, t.rest = bytes.TrimSpace(t.rest), nil
			}
		}
	}
	return (days*secondsPerDay+int64(seconds))*1e6 + int64(micros), zone, !t.bad && len(t.rest) == 0 && max(days, -days) <= mostDays
}

func (t *timeText) partialDate() (days int64) {
	sign := 1
	if !t.skip('+') && t.skip('-') {
		sign = -1
	}
	year, month, day, whole := sign*t.number(4, 7, math.MaxInt), 1, 1, false
	if t.skip('-') {
		month = t.number(1, 2, 12)
		if whole = t.skip('-'); whole {
			day = t.number(1, 2, 31)
		}
	}
	days, exists := DateOf(int64(year), int64(month), int64(day))
	t.bad = t.bad || !exists || !whole && len(t.rest) > 0
	return days
}

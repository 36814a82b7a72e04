package vector

import (
	"bytes"
	"math"
)

// timeText is what is left to read of a date or time. After a mismatch it stays bad.
type timeText struct {
	rest []byte
	bad  bool
}

func (t *timeText) skip(c byte) bool {
	if len(t.rest) > 0 && t.rest[0] == c {
		t.rest = t.rest[1:]
		return true
	}
	return false
}

// number reads from fewest to most digits, with a value up to limit.
func (t *timeText) number(fewest, most, limit int) (value int) {
	n := 0
	for ; n < most && n < len(t.rest) && t.rest[n]-'0' <= 9; n++ {
		value = value*10 + int(t.rest[n]-'0')
	}
	t.rest, t.bad = t.rest[n:], t.bad || n < fewest || value > limit
	return value
}

// cutDate reads yyyy-m-d from the start of text.
func cutDate(text []byte) (days int64, rest []byte, ok bool) {
	t := timeText{rest: text}
	year := t.number(4, 4, 9999)
	dashes := t.skip('-')
	month := t.number(1, 2, 12)
	dashes = t.skip('-') && dashes
	day := t.number(1, 2, 31)
	if t.bad || !dashes {
		return 0, nil, false
	}
	days, ok = DateOf(int64(year), int64(month), int64(day))
	return days, t.rest, ok
}

// ParseDate reads yyyy-mm-dd, as days since 1970.
func ParseDate(text []byte) (int64, bool) {
	days, rest, ok := cutDate(text)
	return days, ok && len(rest) == 0
}

// ParseTimestamp reads a date with an optional time and offset, such as 2024-01-02T03:04:05.678+01:00, as
// microseconds since 1970. With no offset it is in UTC.
func ParseTimestamp(text []byte) (int64, bool) {
	micros, _, ok := ParseClock(text)
	return micros, ok
}

// ParseClock is ParseTimestamp that also says whether the text has an offset. If not, FromClock can put it in a zone.
func ParseClock(text []byte) (at int64, zoned, ok bool) {
	days, rest, ok := cutDate(text)
	t := timeText{rest: rest, bad: !ok}
	seconds, micros := 0, 0
	if t.skip('T') || t.skip(' ') {
		seconds = 3600 * t.number(1, 2, 23)
		t.bad = !t.skip(':') || t.bad
		seconds += 60 * t.number(1, 2, 59)
		if t.skip(':') {
			seconds += t.number(1, 2, 59)
			micros = t.fraction(1, 9)
		}
		zoned = len(t.rest) > 0
		seconds -= t.offset()
	}
	return (days*secondsPerDay+int64(seconds))*1e6 + int64(micros), zoned, !t.bad && len(t.rest) == 0
}

// fraction reads a point and from fewest to most digits, if they are there, and drops those past the sixth.
func (t *timeText) fraction(fewest, most int) (micros int) {
	if !t.skip('.') {
		return 0
	}
	before := len(t.rest)
	micros = t.number(fewest, 6, 999999)
	micros *= int(exactPowers[6-(before-len(t.rest))])
	t.number(0, most-6, math.MaxInt)
	return micros
}

func (t *timeText) offset() (seconds int) {
	t.skip(' ')
	t.rest = bytes.TrimPrefix(t.rest, []byte("UTC"))
	negative := t.skip('-')
	if !negative && !t.skip('+') {
		t.skip('Z')
		return 0
	}
	seconds = 3600 * t.number(1, 2, 18)
	if t.skip(':') || len(t.rest) > 0 {
		seconds += 60 * t.number(2, 2, 59)
	}
	if negative {
		return -seconds
	}
	return seconds
}
